import FerryHome
import NearbyPlatform
import NearbyResources
import NearbyWire

/// One message of a wormhole client that is not a Ferry, in the mailbox or as the last transit record. Any of
/// its members may be present.
struct ClientMessage: Decodable, Sendable {
  struct Offer: Decodable {
    struct File: Decodable {
      let filename: String
      let filesize: Int64
    }

    struct Folder: Decodable {
      let mode: String
      let dirname: String
      let zipsize: Int64
      let numbytes: Int64
      let numfiles: Int
    }

    let message: String?
    let file: File?
    let directory: Folder?
  }

  struct Answer: Decodable {
    private enum CodingKeys: String, CodingKey {
      case toText = "message_ack"
      case toFile = "file_ack"
    }

    let toText: String?
    let toFile: String?
  }

  let transit: TransitHints?
  let offer: Offer?
  let answer: Answer?
  let error: String?
  /// The receiver's confirmation, and the digest of what it got.
  let ack: String?
  let sha256: String?

  init(_ bytes: [UInt8]) throws(FerryError) {
    guard let message: ClientMessage = decoded(bytes) else {
      throw FerryError(.failed, "the other side sent a message that Ferry does not understand")
    }
    self = message
  }
}

/// What a wormhole client offers. The initialiser throws unless the name stays inside the inbox and the sizes
/// are in range, so every value is safe to ask the user about.
struct ClientOffer: Sendable {
  enum Content {
    case text(String)
    case file
    /// A ZIP archive of `archiveBytes`, which may hold as many files and bytes as were offered.
    case folder(archiveBytes: Int64, files: Int)
  }

  let name: [UInt8]
  let size: Int64
  let content: Content

  init(_ offer: ClientMessage.Offer) throws(FerryError) {
    let offeredName: String
    if let text = offer.message {
      offeredName = Resource.text(text).name
      size = Int64(text.utf8.count)
      content = .text(text)
      guard size <= ResourceLimits.textBytes else {
        throw Self.refusal("a text may have \(ResourceLimits.textBytes >> 20) MiB")
      }
    } else if let file = offer.file {
      offeredName = file.filename
      size = file.filesize
      content = .file
    } else if let folder = offer.directory, folder.mode.hasPrefix("zipfile") {
      offeredName = folder.dirname
      size = folder.numbytes
      content = .folder(archiveBytes: folder.zipsize, files: folder.numfiles)
    } else {
      throw Self.refusal("it is neither a text, a file nor a folder")
    }
    guard (0...ResourceLimits.contentBytes).contains(size) else {
      throw Self.refusal("its size is out of range")
    }
    if case .folder(let archiveBytes, let files) = content {
      guard (0...WormholeLimits.archiveMembers).contains(files) else {
        throw Self.refusal("a folder may have \(WormholeLimits.archiveMembers) files")
      }
      // The user agrees to the size of the content, so the archive must not be much larger.
      let overhead: Int64 =
        Int64(files) * WormholeLimits.memberOverhead + WormholeLimits.archiveDirectoryBytes
      guard (0...size + size / 8 + overhead).contains(archiveBytes) else {
        throw Self.refusal("its archive is far larger than its content")
      }
    }
    name = NameCandidates.shortened(Array(offeredName.utf8), isFolder: offer.directory != nil)
    do {
      try RelativePath.validate(name: name)
    } catch {
      throw Self.refusal("it is called \(quoted(offeredName)), and \(error)")
    }
  }

  /// The number of bytes that the transit connection will carry.
  var transitBytes: Int64 { if case .folder(let archiveBytes, _) = content { archiveBytes } else { size } }

  private static func refusal(_ reason: String) -> FerryError {
    FerryError(.failed, "the offer was refused: \(reason).")
  }
}

extension Wormhole {
  /// The other side when it is not a Ferry. It has no key and no name.
  static let client = Device(id: DeviceID(kind: .anonymous, text: "wormhole"), name: "wormhole")

  var transitKey: [UInt8] { get throws { try derive(key, MailboxConnection.appID + "/transit-key") } }

  /// Reads a client's messages until `select` returns a value. Returns that, and the client's hints if they
  /// came before. Throws the result of `failure` if the client reports an error.
  func receiveFromClient<Value>(
    orFail failure: (String) -> any Error, _ select: (ClientMessage) -> Value?
  ) async throws -> (value: Value, hints: TransitHints) {
    var hints = TransitHints()
    while true {
      let message = try ClientMessage(try await receive())
      if let error = message.error { throw failure(quoted(error)) }
      hints = message.transit ?? hints
      if let value = select(message) { return (value, hints) }
    }
  }
}
