// Reads a model that lies in this binary.

#include "a folder/model.h"

int main() {
  const auto module = consumer::Model();
  return module.ok() && hypha::Analyze(*module).ok() ? 0 : 1;
}
