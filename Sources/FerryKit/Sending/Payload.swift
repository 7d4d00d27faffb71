import FerryHome
import NearbyPlatform
import NearbyResources

/// The content that `ferry send` was asked to send. `name` is the name under which the receiver gets the
/// item.
package enum Payload: Sendable {
  case paths([LocalPath], name: String?, options: FolderOptions = FolderOptions())
  case stream(Input, name: String)
  case text(String)

  /// Returns one payload for all files and folders among `paths`, followed by a stream payload for each pipe.
  ///
  /// A shell passes `<(command)` and a piped `/dev/stdin` as paths that can be opened but not resolved.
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

  /// Returns the payload with its exclude patterns set from the `exclude` setting.
  package func applying(_ settings: Settings) -> Payload {
    guard case .paths(let paths, let name, var options) = self else { return self }
    options.exclude = settings.outboxRules.exclude
    return .paths(paths, name: name, options: options)
  }

  /// Returns the resource that would be sent, or nil for a stream. Throws if a path cannot be read, so that a
  /// command can fail before the user chooses a device.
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
