import NearbyPlatform
import NearbyWire

/// The JSON of a LocalSend offer, which is the body of `prepare-upload`. `LocalSendUpload` encodes it, and
/// `UploadEndpoints` decodes it. The property names are the protocol's keys.
package struct UploadRequest: Codable {
  struct File: Codable {
    struct Metadata: Codable { var modified: String? }

    var id: String
    var fileName: String
    var size: Int64
    var fileType: String
    var sha256: String?
    /// The whole text of a message, or only the start of a longer text file.
    var preview: String?
    var metadata: Metadata?
  }

  /// The validated content of an offer: one text message, or files with the sender's ID for each.
  package enum Content {
    case text(String)
    case files([(id: String, file: ExpectedFile)])
  }

  var info: DeviceInfo
  /// The offered files, by the ID that the sender gave each.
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

  /// Returns the offer's message, or its files sorted by name. Throws a `Refusal` if any of them is invalid.
  package func content() throws -> Content {
    // A message is a single text file whose preview holds all of it. Treating a shorter preview as a message
    // would lose the rest. Some senders count characters, so the size may be less than the byte count.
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
