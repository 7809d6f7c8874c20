#include "child-svc/child_server.h"

int main(int argc, char** argv) {
  return gapless::server::Main<gapless::child::ChildServer>(
      "gapless-child", "Collects metrics and keeps them for its parents.",
      gapless::child::AddChildFlags, argc, argv);
}
