// Says what is compiled to machine code.

#ifndef HYPHA_BACKEND_VM_NATIVE_POLICY_H_
#define HYPHA_BACKEND_VM_NATIVE_POLICY_H_

namespace hypha::backend {

// By default, a loop is compiled once an instruction in it is hot: see NativeLoops::Sample.
struct NativePolicy {
  // For tests: whatever a jump leads to is compiled at once, be it a loop or not.
  bool compiles_everything = false;
};

}  // namespace hypha::backend

#endif  // HYPHA_BACKEND_VM_NATIVE_POLICY_H_
