import Glibc

/// A failed system call, with what was attempted and the kernel's reason. The file, socket and process
/// wrappers throw it, and its description is worded for the user.
package struct SystemError: Error, Sendable, Equatable, CustomStringConvertible {
  /// The `errno` value.
  package let code: Int32
  /// What was attempted, worded to complete the sentence "cannot …".
  package let action: String

  package init(_ code: Int32, _ action: String) {
    self.code = code
    self.action = action
  }

  /// The C library's message for `code`, starting with a lower-case letter.
  package var reason: String {
    let text = String(cString: strerror(code))
    return text.prefix(1).lowercased() + text.dropFirst()
  }

  package var description: String { "cannot \(action): \(reason)" }
}

/// Runs a C call that returns -1 and sets `errno` on failure. Retries the call after EINTR, and throws for
/// any other failure. `action` completes the sentence "cannot …" in the error.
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
