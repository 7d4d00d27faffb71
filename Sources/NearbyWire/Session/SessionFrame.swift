/// A parsed frame of the session protocol. docs/internals/protocol.md gives the layouts and the order. There
/// is no case for `record` frames, whose payload is never copied or parsed.
package enum SessionFrame: Equatable, Sendable {
  case hello(Hello)
  case request(MembershipRequest)
  case accept(MembershipAcceptance)
  case confirm
  case goodbye(Goodbye)
  case ping
  /// The frames that follow in this direction are not encrypted.
  case plain
  case joinDetails(JoinDetails)
  case introduce(Introduction)
  case commit([UInt8])
  case reveal([UInt8])
  case message([UInt8])
  /// The number of messages that the application has taken since the membership began.
  case acknowledge(UInt64)
  case open(UInt32, ChannelPurpose)
  case credit(UInt32, Int)
  case finish(UInt32)
  case close(UInt32)

  /// Parses the payload that follows `header`. Returns nil for an unknown extension. Bytes after the known
  /// fields are ignored, so that later versions can add fields.
  package init?(_ header: FrameHeader, from reader: inout ByteReader) throws(WireError) {
    switch header.kind {
    case nil: return nil
    case .hello: self = .hello(try Hello(from: &reader))
    case .request: self = .request(try MembershipRequest(from: &reader))
    case .accept: self = .accept(try MembershipAcceptance(from: &reader))
    case .confirm: self = .confirm
    case .goodbye: self = .goodbye(try Goodbye(from: &reader))
    case .ping: self = .ping
    case .plain: self = .plain
    case .joinDetails: self = .joinDetails(try JoinDetails(from: &reader))
    case .introduce: self = .introduce(try Introduction(from: &reader))
    case .commit: self = .commit(try reader.raw(PairingExchange.valueSize))
    case .reveal: self = .reveal(try reader.raw(PairingExchange.valueSize))
    case .message: self = .message(try reader.raw(reader.remaining))
    case .acknowledge: self = .acknowledge(try reader.number())
    case .open: self = .open(header.channel, try ChannelPurpose(from: &reader))
    case .record: throw WireError("a record came outside a session")
    case .credit: self = .credit(header.channel, try reader.number(atMost: Int(Int32.max)))
    case .finish: self = .finish(header.channel)
    case .close: self = .close(header.channel)
    }
  }

  package var kind: FrameHeader.Kind {
    switch self {
    case .hello: .hello
    case .request: .request
    case .accept: .accept
    case .confirm: .confirm
    case .goodbye: .goodbye
    case .ping: .ping
    case .plain: .plain
    case .joinDetails: .joinDetails
    case .introduce: .introduce
    case .commit: .commit
    case .reveal: .reveal
    case .message: .message
    case .acknowledge: .acknowledge
    case .open: .open
    case .credit: .credit
    case .finish: .finish
    case .close: .close
    }
  }

  /// The error for a well-formed frame that came at the wrong time.
  package var outOfPlace: WireError { WireError("it sent \"\(kind)\" out of place") }

  /// The frame's bytes, with its header.
  package var encoded: [UInt8] {
    var writer = ByteWriter()
    var channel: UInt32 = 0
    switch self {
    case .hello(let hello): hello.write(to: &writer)
    case .request(let request): request.write(to: &writer)
    case .accept(let acceptance): acceptance.write(to: &writer)
    case .goodbye(let goodbye): goodbye.write(to: &writer)
    case .confirm, .ping, .plain: break
    case .joinDetails(let joinDetails): joinDetails.write(to: &writer)
    case .introduce(let introduction): introduction.write(to: &writer)
    case .commit(let bytes), .reveal(let bytes), .message(let bytes): writer.raw(bytes)
    case .acknowledge(let count): writer.number(count)
    case .open(let id, let purpose):
      channel = id
      purpose.write(to: &writer)
    case .credit(let id, let amount):
      channel = id
      writer.number(amount)
    case .finish(let id), .close(let id): channel = id
    }
    return FrameHeader.encoded(kind, length: writer.bytes.count, channel: channel) + writer.bytes
  }
}

/// What a channel is opened for: an application's stream, or the transfer of resources.
package enum ChannelPurpose: Equatable, Sendable {
  case stream(name: String)
  case resource
  /// A purpose from a later version. Such a channel is closed at once.
  case unknown(UInt8)

  init(from reader: inout ByteReader) throws(WireError) {
    switch try reader.byte() {
    case 0: self = .stream(name: try reader.text(atMost: SessionLimits.streamNameBytes))
    case 1: self = .resource
    case let other: self = .unknown(other)
    }
  }

  func write(to writer: inout ByteWriter) {
    switch self {
    case .stream(let name):
      writer.byte(0)
      writer.text(name)
    case .resource: writer.byte(1)
    case .unknown(let value): writer.byte(value)
    }
  }
}
