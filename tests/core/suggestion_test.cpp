#include <gmock/gmock.h>

#include <etlens/core/suggestion.h>

namespace etlens {
namespace {

const std::vector<std::string> kSomeCommands = {"compile", "compare", "inspect", "run", "size"};

TEST(Suggestion, ForgivesEachKindOfSlip) {
  for (const char* given : {"inspct", "insspect", "imspect", "insepct", "INSPECT", "--inspect"}) {
    EXPECT_EQ(closest_name(given, kSomeCommands), "inspect") << given;
  }
  EXPECT_EQ(closest_name("rnu", kSomeCommands), "run");
}

TEST(Suggestion, PrefersTheFewestSlipsAndThenTheFirstName) {
  EXPECT_EQ(closest_name("compaire", kSomeCommands), "compare");
  EXPECT_EQ(closest_name("compire", kSomeCommands), "compile");
}

TEST(Suggestion, CompletesAStartOnlyIfNoNameIsClose) {
  EXPECT_EQ(closest_name("ins", kSomeCommands), "inspect");
  const std::vector<std::string> names = {"input-folder", "input"};
  EXPECT_EQ(closest_name("inpu", names), "input");
}

TEST(Suggestion, OffersNothingFarFetched) {
  for (const char* given : {"", "-", "in", "ru", "profile", "inspection-tool"}) {
    EXPECT_EQ(closest_name(given, kSomeCommands), std::nullopt) << given;
  }
  EXPECT_EQ(closest_name("run", {}), std::nullopt);
  EXPECT_EQ(did_you_mean("profile", kSomeCommands), "");
}

TEST(Suggestion, ComesBeforeTheWholeList) {
  const std::vector<std::string> names = {"decode", "encode"};
  EXPECT_STREQ(no_such_method("encod", names, "model.pte").what(),
               "model.pte: it has no method called encod. Did you mean encode? "
               "Choose one of: decode, encode.");
}

}  // namespace
}  // namespace etlens
