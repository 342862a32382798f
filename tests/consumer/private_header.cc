// Must not compile: depending on Hypha gives only its public headers.

#include "backend/runtime/kernel.h"
