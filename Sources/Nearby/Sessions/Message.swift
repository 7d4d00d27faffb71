import FoundationEssentials
import NearbyWire

/// The guarantee with which `Session.send` delivers a message.
public enum Delivery: Hashable, Sendable {
  /// The message arrives in order and exactly once, even across reconnections, unless the peer leaves the
  /// session first.
  case reliable
  /// The message is one encrypted UDP datagram, which may be lost or reordered but is never repeated or
  /// altered. On a `Medium`, which has no UDP, it arrives as a reliable message or not at all.
  case unreliable

  /// The largest size of a message in bytes: 1 MiB if reliable, and 1,180 if unreliable.
  public var sizeLimit: Int { self == .reliable ? SessionLimits.messageBytes : SessionLimits.datagramBytes }
}

/// A message from a member of a session, delivered by `Session.messages`.
public struct Message: Sendable {
  /// The member that sent the message.
  public let sender: Peer
  /// The bytes that the sender passed to `Session.send`.
  public let data: Data
  /// Whether the message arrived as a reliable or an unreliable one.
  public let delivery: Delivery

  /// Creates a message, for tests and previews.
  public init(sender: Peer, data: Data, delivery: Delivery = .reliable) {
    self.sender = sender
    self.data = data
    self.delivery = delivery
  }

  /// Decodes a value that was sent with `Session.send(encoding:to:delivery:)`. Throws `.protocolViolation`,
  /// with the decoder's error as its `cause`, if the data is not that type in JSON.
  public func decode<Value: Decodable>(_ type: Value.Type = Value.self) throws(NearbyError) -> Value {
    do {
      return try JSONDecoder().decode(type, from: data)
    } catch {
      throw NearbyError(
        .protocolViolation, "a message from \(sender) is not a \(type) in JSON.", cause: error)
    }
  }

  /// Encodes `value` as the JSON that `decode` reads.
  static func encode(_ value: some Encodable) throws(NearbyError) -> Data {
    do {
      return try JSONEncoder().encode(value)
    } catch {
      throw NearbyError(.invalidArgument, "this \(type(of: value)) cannot be written as JSON.", cause: error)
    }
  }
}
