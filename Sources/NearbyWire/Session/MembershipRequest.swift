/// The frame in which the dialling side asks to start or resume a membership. The answer is a
/// `MembershipAcceptance` or a `Goodbye`.
package struct MembershipRequest: Equatable, Sendable {
  package enum Purpose: Equatable, Sendable {
    /// An invitation, which the accepting node passes to its application.
    case invite(context: [UInt8])
    /// A request to enter the session that has this join key, without an invitation.
    case join(key: UInt64)
    /// A reconnection of an existing membership, of which the dialler has `received` that many messages.
    /// `attempt` grows with each try, so that a delayed request cannot replace a later one.
    case resume(attempt: UInt64, received: UInt64)
  }

  /// The random number that identifies the membership across its connections.
  package var membership: UInt64
  /// The token of the dialling side's session.
  package var session: UInt64
  package var reconnects: Bool
  package var purpose: Purpose

  package init(membership: UInt64, session: UInt64, reconnects: Bool, purpose: Purpose) {
    self.membership = membership
    self.session = session
    self.reconnects = reconnects
    self.purpose = purpose
  }

  init(from reader: inout ByteReader) throws(WireError) {
    membership = try reader.fixed()
    session = try reader.fixed()
    reconnects = try reader.byte() & 1 != 0
    switch try reader.byte() {
    case 0: purpose = .invite(context: try reader.blob(atMost: SessionLimits.contextBytes))
    case 1: purpose = .join(key: try reader.fixed())
    case 2: purpose = .resume(attempt: try reader.number(), received: try reader.number())
    case let other: throw WireError("request purpose \(other) is unknown")
    }
  }

  func write(to writer: inout ByteWriter) {
    writer.fixed(membership)
    writer.fixed(session)
    writer.byte(reconnects ? 1 : 0)
    switch purpose {
    case .invite(let context):
      writer.byte(0)
      writer.blob(context)
    case .join(let key):
      writer.byte(1)
      writer.fixed(key)
    case .resume(let attempt, let received):
      writer.byte(2)
      writer.number(attempt)
      writer.number(received)
    }
  }
}
