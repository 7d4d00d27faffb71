import NearbyPlatform

/// The files that the page wants to upload.
package struct BrowserOffer {
  private struct Document: Decodable {
    struct File: Decodable {
      let path: String
      let size: Int64
      /// Milliseconds since 1970.
      let modified: Int64?
    }

    let files: [File]
  }

  let files: [ExpectedFile]

  package init(json: [UInt8]) throws {
    let document: Document = try decodeJSON(json)
    try ExpectedFile.checkCount(document.files.count)
    files = try document.files.map { file in
      let modified: FileTime? = file.modified.flatMap {
        $0 < 0 ? nil : FileTime(seconds: $0 / 1000, nanoseconds: UInt32($0 % 1000) * 1_000_000)
      }
      return try ExpectedFile(path: file.path, size: file.size, modified: modified)
    }
  }
}
