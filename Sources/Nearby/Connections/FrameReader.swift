import NearbyPlatform
import NearbyWire

/// Cuts a connection's bytes into frames, decrypting each payload straight into the buffer that carries it on.
struct FrameReader {
  enum Input {
    case frame(SessionFrame)
    case record(Buffer, channel: UInt32)
  }

  private let head: Buffer = Buffer(capacity: FrameHeader.size)
  private var pending: (header: FrameHeader, payload: Buffer)?

  /// Nil when more bytes are needed. It never reads past the frame it returns.
  mutating func next(from stream: TLSStream, isMember: Bool) throws -> Input? {
    while true {
      if pending == nil {
        guard try stream.read(into: head) else { return nil }
        let header: FrameHeader = try head.withBytes { bytes in
          var reader: ByteReader = ByteReader(bytes)
          return try FrameHeader(from: &reader, isMember: isMember)
        }
        head.count = 0
        pending = (header, Buffer(capacity: header.length))
      }
      guard let (header, payload) = pending, try stream.read(into: payload) else { return nil }
      pending = nil
      if header.kind == .record { return .record(payload, channel: header.channel) }
      let frame: SessionFrame? = try payload.withBytes { bytes in
        var reader: ByteReader = ByteReader(bytes)
        return try SessionFrame(header, from: &reader)
      }
      if let frame { return .frame(frame) }
    }
  }
}
