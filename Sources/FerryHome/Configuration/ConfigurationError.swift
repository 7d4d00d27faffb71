/// An invalid setting or configuration file. The message gives the place of the mistake, its cause and a
/// remedy. A command that fails with this error exits with the status `usage`.
package struct ConfigurationError: Error, Equatable, CustomStringConvertible {
  package let description: String

  package init(_ description: String) { self.description = description }

  /// Returns this error with `place`, such as a flag or a file and line, in front of its message.
  package func at(_ place: String) -> ConfigurationError { ConfigurationError("\(place): \(description)") }
}
