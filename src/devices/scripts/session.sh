# The device's end of a session, for any POSIX shell. It takes requests on its input, one to a line,
# and answers each with "ok" and some numbers. It cleans up when that input ends, so whatever
# becomes of etlens or of the connection, nothing is left running.
#
# $1 is the folder to work in. Files that were sent stay there for the next session.

umask 077
home=${1:-${XDG_CACHE_HOME:-$HOME/.cache}/etlens}/device
reusable=
most_older_bytes=268435456

cannot_write() {
  echo "etlens: cannot write in $home" >&2
  exit 1
}

checksum() {
  cksum <"$work/$1" | tr ' ' .
}

stop_runner() {
  read -r runner <"$work/pid" && kill -s KILL "$runner"
}

# Keeps this session's files, and the latest of the others. A name ends in the file's size.
keep_files() {
  for name in $(ls -t "$home"); do
    case $name in session.*) continue ;; esac
    # Android's shell counts in 32 bits.
    size=${name##*.}
    if [ ${#size} -le 9 ] && [ "$size" -le "$most_older_bytes" ]; then
      most_older_bytes=$((most_older_bytes - size))
    else
      rm -f "$home/$name"
    fi
  done
  for name in $reusable; do
    mv -f "$work/${name%%.*}" "$home/$name" && touch "$home/$name"
  done
}

clean_up() {
  trap '' HUP INT PIPE QUIT TERM
  exec 2>/dev/null
  stop_runner
  keep_files
  rm -rf "$work"
  rmdir "$home" && rmdir "${home%/*}"
}

# Moves a file of an earlier session into this one, where no other can remove it.
reuse() {
  for path in "$home/$1".*; do
    if mv "$path" "$work/$1" 2>/dev/null && [ "$path" = "$home/$1.$(checksum "$1")" ]; then
      reusable="$reusable ${path##*/}"
      return
    fi
  done
  false
}

# After a failure the rest of the bytes would be taken for requests, so the session ends.
receive() {
  : >"$work/$1" || cannot_write
  [ "$2" = 0 ] && return
  head -c "$2" >"$work/$1" && [ $(wc -c <"$work/$1") = "$2" ] && return
  most_older_bytes=0
  cannot_write
}

# A command in the background would otherwise get no input.
supervise() {
  exec 3<&0
  "$@" <&3 3<&- &
  echo $! >"$work/pid"
  wait $!
  status=$?
  rm -f "$work/pid"
}

mkdir -p "$home" && work=$(mktemp -d "$home/session.XXXXXX") || cannot_write
trap clean_up EXIT
trap exit HUP INT PIPE QUIT TERM
# Only a loss of power leaves one behind.
find "$home" -maxdepth 1 -name 'session.*' -mtime +1 -exec rm -rf {} + 2>/dev/null

model=$(getprop ro.product.model 2>/dev/null)
serial=$(getprop ro.serialno 2>/dev/null)
printf '\netlens-session\n%s\n%s\n%s\n' "$work" "${model:-$(uname -n)}" "$serial"

set --
while read -r request name size; do
  case $request in
    reuse) if reuse "$name"; then echo ok 1; else echo ok 0; fi ;;
    put) receive "$name" "$size" && echo ok ;;
    keep)
      chmod +x "$work/$name"
      reusable="$reusable $name.$(checksum "$name")"
      echo ok
      ;;
    take)
      if [ -f "$work/$name" ]; then
        echo ok $(wc -c <"$work/$name")
        cat "$work/$name" || exit
        rm -f "$work/$name"
      else
        echo ok
      fi
      ;;
    word) IFS= read -r word && set -- "$@" "$word" ;;
    # These two start the command that the words make up. It must end when the input does.
    run)
      (
        supervise "$@" >"$work/log" 2>&1
        echo ok $status
      ) &
      set --
      ;;
    serve)
      echo ok
      exec 4<&0
      (
        exec <&4 4<&- 2>/dev/null
        cat
        stop_runner
      ) | (
        exec 4<&-
        supervise "$@"
        echo "etlens: the runner ended with status $status" >&2
        kill $$
      ) &
      wait
      exit
      ;;
    *) exit 1 ;;
  esac
done
