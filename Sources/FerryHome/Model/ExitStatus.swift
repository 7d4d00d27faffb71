/// The exit status of a `ferry` command. Scripts depend on the numbers, so they must not change.
package enum ExitStatus: Int32, Sendable, Codable {
  case done = 0
  case failed = 1
  /// The command line or the configuration is wrong.
  case usage = 2
  /// The device was not found or could not be reached.
  case unreachable = 3
  /// The other device declined, or a device is not trusted.
  case refused = 4
  /// Only part of what was sent has been delivered.
  case partial = 5
  /// A signal stopped the command. Shells use the same number for Ctrl-C.
  case interrupted = 130
}
