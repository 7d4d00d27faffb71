/// A setting that cannot be used: where it was written, what is wrong and what would be right.
package struct ConfigurationError: Error, Equatable, CustomStringConvertible {
  package let description: String

  package init(_ description: String) { self.description = description }

  /// The same error with the place that it came from in front.
  package func at(_ place: String) -> ConfigurationError { ConfigurationError("\(place): \(description)") }
}
