import NearbyPlatform

/// What `ferry send` was given.
package enum Payload: Sendable {
  case paths([LocalPath], name: String?)
  case stream(Input, name: String)
  case text(String)

  /// The files and folders among `paths` as one payload, then a stream for each pipe.
  ///
  /// A shell passes `<(command)` and a piped `/dev/stdin` as paths that can be opened but lead to no file.
  package static func sorting(_ paths: [LocalPath], name: String?) throws -> [Payload] {
    var files: [LocalPath] = []
    var streams: [Payload] = []
    for path in paths {
      if path == "-" {
        streams.append(.stream(try Input.standard(), name: name ?? "stdin"))
      } else if (try? path.resolved()) == nil, let pipe = try? Input.file(at: path) {
        streams.append(.stream(pipe, name: name ?? String(decoding: path.name, as: UTF8.self)))
      } else {
        files.append(path)
      }
    }
    return (files.isEmpty ? [] : [.paths(files, name: name)]) + streams
  }

  /// Fails as sending would if a path cannot be read, so that nobody picks a device for nothing.
  package func checkSource() async throws {
    if case .paths(let paths, let name) = self { _ = try await PathSource(paths, name: name).scan() }
  }
}
