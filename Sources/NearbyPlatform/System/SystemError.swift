import Glibc

/// A failed system call: what was attempted, and the kernel's reason.
package struct SystemError: Error, Sendable, Equatable, CustomStringConvertible {
  package let code: Int32
  /// Completes the sentence "cannot …".
  package let action: String

  package init(_ code: Int32, _ action: String) {
    self.code = code
    self.action = action
  }

  /// The C library's wording of `code`, in lower case.
  package var reason: String {
    let text = String(cString: strerror(code))
    return text.prefix(1).lowercased() + text.dropFirst()
  }

  package var description: String { "cannot \(action): \(reason)" }
}

/// Runs a call that returns -1 on failure, again if a signal interrupted it.
@discardableResult
package func systemCall<Result: FixedWidthInteger & SignedInteger>(
  _ action: @autoclosure () -> String, _ call: () -> Result
) throws(SystemError) -> Result {
  while true {
    let result: Result = call()
    if result != -1 { return result }
    let code: Int32 = errno
    if code != EINTR { throw SystemError(code, action()) }
  }
}
