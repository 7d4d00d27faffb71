import NearbyPlatform
import NearbyWire

/// A node's ID and addresses as one line of text, for connecting without discovery.
///
/// An application gets one from `Node.ticket`, carries it to another device by any means, and passes it to
/// `Session.invite` there. A ticket holds no secret and grants nothing: the invitation must still be
/// accepted.
public struct Ticket: Hashable, Sendable, Codable, CustomStringConvertible {
  /// The ID of the node that made the ticket. The node must prove this ID when it is invited.
  public let id: PeerID
  private let contents: TicketContents

  init(id: PeerID, endpoints: [Endpoint]) {
    self.id = id
    contents = TicketContents(id: id.bytes, endpoints: endpoints)
  }

  /// Parses a ticket's `description`. Throws `.invalidArgument` if the text is damaged or comes from a newer
  /// version.
  public init(_ text: String) throws(NearbyError) {
    do {
      contents = try TicketContents(text)
      guard let id = PeerID(bytes: contents.id) else { throw WireError("its ID is damaged") }
      self.id = id
    } catch {
      throw NearbyError(.invalidArgument, "cannot read the ticket: \(error).")
    }
  }

  /// Decodes a ticket from a string in the form of `description`.
  public init(from decoder: any Decoder) throws { try self.init(try String(from: decoder)) }

  /// Encodes the ticket as its `description`.
  public func encode(to encoder: any Encoder) throws { try description.encode(to: encoder) }

  /// The addresses at which the node was listening when it made the ticket.
  public var addresses: [Address] { contents.endpoints.compactMap(SocketAddress.init).map(Address.init) }

  /// The ticket as text: `nearby:` followed by letters and digits.
  public var description: String { contents.text }
}
