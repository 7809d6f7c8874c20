#include "common/server/program.h"

#include <cstdlib>
#include <utility>

#include "common/base/log.h"

namespace gapless::server {

void Program::Settings::Load(Loading& loading) const {
  loading.OnSuccess<Server>(
      {"log-level", "log-format"},
      [level = configuration->service().log_level, format = configuration->service().log_format](
          Server& /*server*/) { ConfigureLog(level, format); });
  configuration->Load(loading);
}

Program::Settings Program::ReadSettings() const {
  Settings settings;
  std::unique_ptr<Configuration> configuration = make_configuration();
  flags::FlagSet flags(name, summary);
  configuration->AddFlags(flags);
  flags.AddSwitch("check", "Checks the flags and the files that they name, and exits",
                  &settings.is_check);
  settings.flags = flags.Read(arguments, std::getenv);
  settings.configuration = std::move(configuration);
  return settings;
}

}  // namespace gapless::server
