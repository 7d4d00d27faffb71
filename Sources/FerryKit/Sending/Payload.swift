import FerryHome
import NearbyPlatform
import NearbyResources

/// What `ferry send` was given.
package enum Payload: Sendable {
  case paths([LocalPath], name: String?, options: FolderOptions = FolderOptions())
  case stream(Input, name: String)
  case text(String)

  /// The files and folders among `paths` as one payload, then a stream for each pipe.
  ///
  /// A shell passes `<(command)` and a piped `/dev/stdin` as paths that can be opened but lead to no file.
  package static func sorting(_ paths: [LocalPath], name: String?, options: FolderOptions = FolderOptions())
    throws -> [Payload]
  {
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
    try SourceRoot.checkApart(files.map { SourceRoot(path: $0) })
    return (files.isEmpty ? [] : [.paths(files, name: name, options: options)]) + streams
  }

  /// This payload without what the `exclude` setting names.
  package func applying(_ settings: Settings) -> Payload {
    guard case .paths(let paths, let name, var options) = self else { return self }
    options.exclude = settings.outboxRules.exclude
    return .paths(paths, name: name, options: options)
  }

  /// Fails as sending would if a path cannot be read, so that nobody picks a device for nothing.
  /// Returns what would be sent, unless that is a stream.
  @discardableResult
  package func checkSource() async throws -> Resource? {
    switch self {
    case .paths(let paths, let name, let options):
      try await PathSource(paths, name: name, options: options).scan()
    case .text(let text): .text(text)
    case .stream: nil
    }
  }
}
