// compile_graph as a function, so that tests can call it in their own process.

#ifndef HYPHA_TOOLS_CLI_COMMAND_LINE_H_
#define HYPHA_TOOLS_CLI_COMMAND_LINE_H_

#include <ostream>
#include <string>
#include <vector>

namespace hypha::cli {

struct Console {
  std::ostream& out;
  std::ostream& err;
  bool out_is_file = false;      // Then no tensor is left out.
  bool err_is_terminal = false;  // Then repeated runs show their progress.
};

// `arguments` leaves out the program's name. Gives the exit status.
int RunCommandLine(std::vector<std::string> arguments, const Console& console);

}  // namespace hypha::cli

#endif  // HYPHA_TOOLS_CLI_COMMAND_LINE_H_
