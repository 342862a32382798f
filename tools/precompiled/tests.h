// The library headers that most of Hypha's tests include.

#ifndef HYPHA_TOOLS_PRECOMPILED_TESTS_H_
#define HYPHA_TOOLS_PRECOMPILED_TESTS_H_

#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "tools/precompiled/common.h"

#endif  // HYPHA_TOOLS_PRECOMPILED_TESTS_H_
