#include <algorithm>
#include <cwchar>

#include <etlens/core/os/processes.h>
#include <etlens/core/os/windows/win32.h>
#include <etlens/core/text.h>

// After windows.h, which it needs.
#include <shellapi.h>

namespace etlens::os {
namespace {

// A program splits its own command line. There, backslashes are escapes only before a quote.
std::string quoted_argument(const std::string& word) {
  if (!word.empty() && word.find_first_of(" \t\"") == std::string::npos) return word;
  std::string text = "\"";
  size_t backslashes = 0;
  for (const char c : word) {
    if (c == '"') text.append(backslashes + 1, '\\');
    backslashes = c == '\\' ? backslashes + 1 : 0;
    text += c;
  }
  return text.append(backslashes, '\\') + '"';
}

// Each variable ends with a null character, and so does the whole.
std::wstring environment_with(const std::vector<std::string>& overrides) {
  std::wstring block;
  for (const std::string& variable : overrides) block += wide(variable) + L'\0';
  wchar_t* const inherited = GetEnvironmentStringsW();
  for (const wchar_t* entry = inherited; *entry != L'\0'; entry += std::wcslen(entry) + 1) {
    const auto overrides_it = [&](const std::string& variable) {
      return _wcsnicmp(entry, wide(variable).c_str(), variable.find('=') + 1) == 0;
    };
    if (std::ranges::none_of(overrides, overrides_it)) block.append(entry) += L'\0';
  }
  FreeEnvironmentStringsW(inherited);
  return block + L'\0';
}

struct Launch {
  Command command;
  std::vector<std::string> variables;
  HANDLE log = nullptr;  // For both of its outputs.
  HANDLE job = nullptr;
};

// With a hidden console of its own, which Ctrl-C does not reach.
Handle spawn(const Launch& launch) {
  std::wstring line = wide(join(launch.command, " ", quoted_argument));
  std::wstring environment = environment_with(launch.variables);
  STARTUPINFOW startup{.cb = sizeof startup,
                       .dwFlags = STARTF_USESTDHANDLES,
                       .hStdOutput = launch.log,
                       .hStdError = launch.log};
  PROCESS_INFORMATION made{};
  constexpr DWORD kFlags = CREATE_NO_WINDOW | CREATE_SUSPENDED | CREATE_UNICODE_ENVIRONMENT;
  if (!succeeded(CreateProcessW(nullptr, line.data(), nullptr, nullptr, launch.log != nullptr,
                                kFlags, environment.data(), nullptr, &startup, &made))) {
    return nullptr;
  }
  // Before it runs, so that its children join too.
  if (launch.job != nullptr) AssignProcessToJobObject(launch.job, made.hProcess);
  ResumeThread(Handle(made.hThread).get());
  return Handle(made.hProcess);
}

// Windows ends a job when its last handle closes. If this process is killed, the folder stays.
class ServerInJob final : public Server {
 public:
  explicit ServerInJob(std::string folder)
      : folder_(std::move(folder)), job_(CreateJobObjectW(nullptr, nullptr)) {
    JOBOBJECT_EXTENDED_LIMIT_INFORMATION limits{};
    limits.BasicLimitInformation.LimitFlags = JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE;
    SetInformationJobObject(job_.get(), JobObjectExtendedLimitInformation, &limits, sizeof limits);
  }

  ~ServerInJob() override {
    const int cause = errno;
    TerminateJobObject(job_.get(), 1);
    if (server_) WaitForSingleObject(server_.get(), INFINITE);
    std::error_code ignored;
    std::filesystem::remove_all(folder_, ignored);
    errno = cause;
  }

  bool start(const Options& options) {
    SECURITY_ATTRIBUTES inheritable{.nLength = sizeof inheritable, .bInheritHandle = TRUE};
    const Handle log = owned(CreateFileW(wide(options.log).c_str(), GENERIC_WRITE,
                                         FILE_SHARE_READ | FILE_SHARE_DELETE, &inheritable,
                                         CREATE_NEW, 0, nullptr));
    server_ = spawn({options.command, options.variables, log.get(), job_.get()});
    return server_ != nullptr;
  }

  bool is_running() override { return WaitForSingleObject(server_.get(), 0) == WAIT_TIMEOUT; }

 private:
  std::string folder_;
  Handle job_;
  Handle server_;
};

}  // namespace

const char kListSeparator = ';';

int64_t process_id() { return GetCurrentProcessId(); }

bool start_detached(const Command& command, std::chrono::milliseconds patience) {
  const Handle child = spawn({command});
  if (!child) return false;
  WaitForSingleObject(child.get(), patience.count());
  DWORD status = 1;
  GetExitCodeProcess(child.get(), &status);
  return status == 0 || status == STILL_ACTIVE;
}

bool open_on_desktop(const std::string& url, std::chrono::milliseconds /*patience*/) {
  constexpr intptr_t kLargestError = 32;
  const HINSTANCE result =
      ShellExecuteW(nullptr, L"open", wide(url).c_str(), nullptr, nullptr, SW_SHOWNORMAL);
  return reinterpret_cast<intptr_t>(result) > kLargestError;
}

std::unique_ptr<Server> Server::start(const Options& options) {
  auto server = std::make_unique<ServerInJob>(options.folder);
  if (!server->start(options)) return nullptr;
  return server;
}

// Their one use is a session with a device, which also needs a POSIX shell here, or an adb that
// passes bytes unchanged.
const bool PipedChild::kIsSupported = false;

std::unique_ptr<PipedChild> PipedChild::start(const Command& /*command*/) {
  errno = ENOSYS;
  return nullptr;
}

}  // namespace etlens::os
