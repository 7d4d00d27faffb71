import FoundationEssentials
import NearbyPlatform

/// Passes each message of a `PeerGroup` to the handler that is registered for its type. A message consists of
/// the type's name, a line feed and the value as JSON.
final class ValueHandlers: Sendable {
  private typealias Handler = @Sendable (Message) async throws -> Void

  private static let separator = UInt8(ascii: "\n")
  /// The most bytes of an unknown type's name that an error message quotes.
  private static let shownNameBytes: Int = 100

  private let handlers = Locked<[Data: Handler]>([:])

  static func pack<Value: Encodable>(_ value: Value) throws(NearbyError) -> Data {
    try name(of: Value.self) + [separator] + Message.encode(value)
  }

  func add<Value: Decodable & Sendable>(
    _ type: Value.Type, _ handler: @escaping @Sendable (Value, Peer) async throws -> Void
  ) throws(NearbyError) {
    let name: Data = Self.name(of: type)
    try handlers.withLock { (handlers) throws(NearbyError) in
      guard handlers[name] == nil else {
        throw NearbyError(.invalidArgument, "a type called \(type) has a handler already.")
      }
      handlers[name] = { message in
        let value: Value = try message.decode(type)
        do {
          try await handler(value, message.sender)
        } catch {
          throw error as? NearbyError
            ?? NearbyError(.interrupted, "the handler for \(type) failed: \(error)", cause: error)
        }
      }
    }
  }

  /// Releases all handlers. They often capture the group's owner, which would be a reference cycle.
  func removeAll() { _ = handlers.withLock { exchange(&$0, with: [:]) } }

  func handle(_ message: Message) async throws {
    let name: Data = message.data.prefix { $0 != Self.separator }
    guard let handler = handlers.withLock({ $0[name] }) else {
      throw NearbyError(
        .protocolViolation,
        "\(message.sender) sent a \"\(printable(name.prefix(Self.shownNameBytes)))\", and no handler receives that type."
      )
    }
    try await handler(
      Message(
        sender: message.sender, data: message.data.dropFirst(name.count + 1), delivery: message.delivery))
  }

  /// Returns the type's name without its module, so that different programs agree on it.
  private static func name(of type: Any.Type) -> Data { Data(String(describing: type).utf8) }
}
