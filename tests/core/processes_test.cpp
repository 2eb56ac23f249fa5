#include <filesystem>
#include <thread>

#include <etlens/core/os/processes.h>

#include "support/testing.h"

namespace etlens {
namespace {

using namespace std::chrono_literals;

// Each system's shell, with what it takes to print a variable and to wait.
#if defined(_WIN32)
os::Command shell(const std::string& script) { return {"cmd", "/c", script}; }
constexpr const char* kPrintGreeting = "echo %GREETING%";
constexpr const char* kWait = "for /l %i in (1,0,2) do @rem";
#else
os::Command shell(const std::string& script) { return {"sh", "-c", script}; }
constexpr const char* kPrintGreeting = "echo $GREETING";
constexpr const char* kWait = "sleep 600";
#endif

os::Server::Options server_of(os::Command command) {
  const std::string folder = make_private_folder();
  return {std::move(command), {"GREETING=hello"}, folder, folder + "/log"};
}

TEST(DetachedChild, HasFailedIfItCannotStartOrEndsBadly) {
  EXPECT_TRUE(os::start_detached(shell("exit 0"), 60s));
  EXPECT_FALSE(os::start_detached(shell("exit 3"), 60s));
  EXPECT_FALSE(os::start_detached({"no-such-program"}, 60s));
}

TEST(Server, GetsItsVariablesAndPrintsToItsLog) {
  const os::Server::Options options = server_of(shell(kPrintGreeting));
  const auto server = os::Server::start(options);
  ASSERT_TRUE(server);
  while (server->is_running()) std::this_thread::sleep_for(10ms);
  EXPECT_THAT(open_file(options.log).bytes.text(), ::testing::StartsWith("hello"));
}

TEST(Server, EndsWithItsObjectAndTakesItsFolderAlong) {
  const os::Server::Options options = server_of(shell(kWait));
  auto server = os::Server::start(options);
  ASSERT_TRUE(server);
  EXPECT_TRUE(server->is_running());
  server.reset();
  EXPECT_FALSE(std::filesystem::exists(options.folder));
}

TEST(Server, ThatCannotStartLeavesNothing) {
  const os::Server::Options options = server_of({"no-such-program"});
  // POSIX also lets such a child start and end at once, as it does under QEMU.
  if (const auto server = os::Server::start(options)) {
    while (server->is_running()) std::this_thread::sleep_for(10ms);
  } else {
    EXPECT_EQ(errno, ENOENT);
  }
  EXPECT_FALSE(std::filesystem::exists(options.folder));
}

}  // namespace
}  // namespace etlens
