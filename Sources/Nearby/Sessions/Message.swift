import FoundationEssentials
import NearbyWire

/// How a message travels.
public enum Delivery: Hashable, Sendable {
  /// In order and exactly once, across reconnections.
  case reliable
  /// As one sealed UDP datagram, which may be lost or overtaken but is never repeated or altered.
  case unreliable

  /// The largest message: 1 MiB when reliable, 1,180 bytes when not.
  public var sizeLimit: Int { self == .reliable ? SessionLimits.messageBytes : SessionLimits.datagramBytes }
}

/// Bytes from a member of a session.
public struct Message: Sendable {
  /// Who sent it.
  public let sender: Peer
  /// What was sent.
  public let data: Data
  /// How it came.
  public let delivery: Delivery

  /// Reads a value sent with `Session.send(encoding:to:delivery:)`. Throws `.protocolViolation` if it is not one.
  public func decode<Value: Decodable>(_ type: Value.Type = Value.self) throws(NearbyError) -> Value {
    guard let value = try? JSONDecoder().decode(type, from: data) else {
      throw NearbyError(.protocolViolation, "a message from \(sender) is not a \(type) in JSON.")
    }
    return value
  }
}
