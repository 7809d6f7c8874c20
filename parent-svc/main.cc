#include "parent-svc/parent_server.h"

int main(int argc, char** argv) {
  return gapless::server::Main<gapless::parent::ParentServer>(
      "gapless-parent", "Copies the metrics of many children, without holes.",
      gapless::parent::AddParentFlags, argc, argv);
}
