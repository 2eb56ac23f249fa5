#include <chrono>
#include <cstdlib>
#include <thread>

#include <etlens/core/text.h>
#include <etlens/viewer/browser.h>
#include <etlens/viewer/process.h>

namespace etlens::viewer {
namespace {

/// By $BROWSER's convention, the URL takes the place of "%s", or else comes last.
std::vector<std::string> browser_command(std::string_view pattern, const std::string& url) {
  constexpr std::string_view kPlaceholder = "%s";
  std::vector<std::string> words;
  for (const std::string_view word : split(pattern, ' ')) {
    if (word.empty()) continue;
    std::string& added = words.emplace_back(word);
    const size_t place = added.find(kPlaceholder);
    if (place != std::string::npos) added.replace(place, kPlaceholder.size(), url);
  }
  if (!words.empty() && pattern.find(kPlaceholder) == std::string_view::npos) words.push_back(url);
  return words;
}

/// A launcher ends at once, but a browser itself runs on. So one that has not failed soon is fine.
bool starts_well(pid_t browser) {
  using namespace std::chrono_literals;
  constexpr auto kPause = 10ms;
  for (auto waited = 0ms; waited < 1s; waited += kPause) {
    const ChildState state = poll_child(browser);
    if (state != ChildState::Running) return state == ChildState::Succeeded;
    std::this_thread::sleep_for(kPause);
  }
  std::thread(wait_for_child, browser).detach();
  return true;
}

}  // namespace

bool open_in_browser(const std::string& url) {
  const char* chosen = std::getenv("BROWSER");
  const std::string patterns = format("{}:xdg-open:open", chosen != nullptr ? chosen : "");
  for (const std::string_view pattern : split(patterns, ':')) {
    const std::vector<std::string> command = browser_command(pattern, url);
    if (command.empty()) continue;
    const std::optional<pid_t> browser = spawn({command});
    if (browser && starts_well(*browser)) return true;
  }
  return false;
}

}  // namespace etlens::viewer
