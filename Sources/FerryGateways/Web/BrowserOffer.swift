import NearbyPlatform
import NearbyWire

/// The files or the text that the page offers to upload, parsed from the body of `POST /uploads`.
/// `WebReceiver` creates it from untrusted JSON, and the initialiser throws a `Refusal` for an invalid offer.
/// `files` is never empty.
package struct BrowserOffer {
  /// The JSON of an offer as the page sends it.
  private struct Document: Decodable {
    struct File: Decodable {
      let path: String
      let size: Int64
      /// The modification time in milliseconds since 1970.
      let modified: Int64?
    }

    let files: [File]?
    let text: String?
  }

  let files: [ExpectedFile]
  /// The offered text, or nil for an offer of files. The page uploads a text as the single file
  /// `message.txt`, so that it is stored like a text from another Ferry.
  let text: String?

  package init(json: [UInt8]) throws {
    let document: Document = try decodeJSON(json)
    text = document.files == nil ? document.text : nil
    if let bytes = text.map({ Array($0.utf8) }) {
      guard bytes.count <= ResourceLimits.textBytes else {
        throw Refusal(413, "The text is too long. Send it as a file.")
      }
      files = [
        try ExpectedFile(
          path: "message.txt", size: Int64(bytes.count), modified: nil, sha256: hexadecimal(sha256(bytes)))
      ]
      return
    }
    try ExpectedFile.checkCount(document.files?.count ?? 0)
    files = try (document.files ?? []).map { file in
      let modified: FileTime? = file.modified.flatMap {
        $0 < 0 ? nil : FileTime(seconds: $0 / 1000, nanoseconds: UInt32($0 % 1000) * 1_000_000)
      }
      return try ExpectedFile(path: file.path, size: file.size, modified: modified)
    }
  }
}
