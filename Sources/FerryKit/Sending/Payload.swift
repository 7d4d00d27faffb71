import NearbyPlatform

/// What `ferry send` was given.
package enum Payload: Sendable {
  case paths([LocalPath], name: String?)
  case standardInput(name: String?)
  case text(String)

  /// Fails as sending would if a path cannot be read, so that nobody picks a device for nothing.
  package func checkSource() async throws {
    if case .paths(let paths, let name) = self { _ = try await PathSource(paths, name: name).scan() }
  }
}
