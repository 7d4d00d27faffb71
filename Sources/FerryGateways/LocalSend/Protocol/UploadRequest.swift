import NearbyPlatform
import NearbyWire

/// The body of `prepare-upload`.
package struct UploadRequest: Codable {
  struct File: Codable {
    struct Metadata: Codable { var modified: String? }

    var id: String
    var fileName: String
    var size: Int64
    var fileType: String
    var sha256: String?
    var preview: String?
    var metadata: Metadata?
  }

  /// What an offer holds once it has been checked.
  package enum Content {
    case text(String)
    case files([(id: String, file: ExpectedFile)])
  }

  var info: DeviceInfo
  var files: [String: File]

  init(info: DeviceInfo, files: [File]) {
    self.info = info
    self.files = Dictionary(files.map { ($0.id, $0) }) { first, _ in first }
  }

  package init(json: [UInt8]) throws {
    self = try decodeJSON(json)
    try info.validate()
    try ExpectedFile.checkCount(files.count)
  }

  package func content() throws -> Content {
    // A preview shorter than the file is a true preview, and taking it as a message would lose the rest.
    // Some senders count characters, so the size is compared generously.
    if files.count == 1, let only = files.values.first, only.fileType.hasPrefix("text"),
      let text = only.preview, only.size <= text.utf8.count
    {
      guard text.utf8.count <= ResourceLimits.textBytes else {
        throw Refusal(413, "The message is too long.")
      }
      return .text(text)
    }
    let ordered: [(key: String, value: File)] = files.sorted {
      $0.value.fileName.utf8.lexicographicallyPrecedes($1.value.fileName.utf8)
    }
    return .files(
      try ordered.map { id, file in
        let modified: FileTime? = file.metadata?.modified.flatMap(FileTime.init(timestamp:))
        return (
          id, try ExpectedFile(path: file.fileName, size: file.size, modified: modified, sha256: file.sha256)
        )
      })
  }
}

/// The answer to `prepare-upload`: a token for each file that is wanted.
package struct UploadGrant: Codable, Sendable {
  var sessionId: String
  var files: [String: String]

  init(sessionId: String, files: [String: String]) {
    self.sessionId = sessionId
    self.files = files
  }

  package init(json: [UInt8]) throws { self = try decodeJSON(json) }
}
