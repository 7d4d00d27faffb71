import NearbyPlatform
import NearbyWire

/// A node's ID and addresses as one line of text, to be carried by any other means and then invited.
///
/// It holds no secret and grants nothing: the invitation still has to be accepted.
public struct Ticket: Hashable, Sendable, Codable, CustomStringConvertible {
  /// The key that the node must prove.
  public let id: PeerID
  private let contents: TicketContents

  init(id: PeerID, endpoints: [Endpoint]) {
    self.id = id
    contents = TicketContents(id: id.bytes, endpoints: endpoints)
  }

  /// Reads the form that `description` gives.
  public init(_ text: String) throws(NearbyError) {
    do {
      contents = try TicketContents(text)
      guard let id = PeerID(bytes: contents.id) else { throw WireError("its ID is damaged") }
      self.id = id
    } catch {
      throw NearbyError(.invalidArgument, "cannot read the ticket: \(error).")
    }
  }

  /// Decodes the text form.
  public init(from decoder: any Decoder) throws { try self.init(try String(from: decoder)) }

  /// Encodes the text form.
  public func encode(to encoder: any Encoder) throws { try description.encode(to: encoder) }

  /// Where the node was listening when it made the ticket.
  public var addresses: [Address] { contents.endpoints.compactMap(SocketAddress.init).map(Address.init) }

  /// `nearby:` and then letters and digits.
  public var description: String { contents.text }
}
