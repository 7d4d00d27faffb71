/// The eight bytes before every frame: its type, the length of its payload, and its channel.
package struct FrameHeader: Equatable, Sendable {
  package static let size: Int = 8

  package enum Kind: UInt8, Sendable, CaseIterable {
    case hello = 1
    case request, accept, confirm, goodbye, ping, plain, joinDetails, introduce, commit, reveal
    case message = 16
    case acknowledge
    case open = 32
    case record, credit, finish, close
  }

  /// The lowest frame type for extensions. A peer skips an unknown frame of this type or higher.
  private static let firstExtension: UInt8 = 0x80

  /// The frame's type, or nil for an unknown extension.
  package let kind: Kind?
  package let length: Int
  package let channel: UInt32

  /// Reads a header, and checks the length before any memory is allocated for the payload. Only a session's
  /// member may send large frames.
  package init(from reader: inout ByteReader, isMember: Bool) throws(WireError) {
    let word: UInt32 = try reader.fixed()
    let type = UInt8(word >> 24)
    kind = Kind(rawValue: type)
    length = Int(word & 0xFF_FFFF)
    channel = try reader.fixed()
    guard kind != nil || type >= Self.firstExtension else { throw WireError("frame type \(type) is unknown") }
    let allowed: ClosedRange<Int> =
      switch kind {
      case .record where isMember: 1...SessionLimits.recordBytes
      case .message where isMember: 0...SessionLimits.messageBytes
      default: 0...SessionLimits.controlBytes
      }
    guard allowed.contains(length) else {
      throw WireError("a frame of type \(type) cannot have \(length) bytes")
    }
  }

  package static func encoded(_ kind: Kind, length: Int, channel: UInt32) -> [UInt8] {
    var writer = ByteWriter()
    writer.fixed(UInt32(kind.rawValue) << 24 | UInt32(length))
    writer.fixed(channel)
    return writer.bytes
  }
}
