/// What the dialling side wants. A link is two sessions' membership of each other; it outlives connections.
package struct MembershipRequest: Equatable, Sendable {
  package enum Purpose: Equatable, Sendable {
    /// Ask the application.
    case invite(context: [UInt8])
    /// Enter the session whose key a common member passed on.
    case join(key: UInt64)
    /// Carry on an existing link. `attempt` grows, so that a delayed request cannot displace a later one.
    case resume(attempt: UInt64, received: UInt64)
  }

  package var membership: UInt64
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

/// The yes to a `MembershipRequest`.
package struct MembershipAcceptance: Equatable, Sendable {
  package var session: UInt64
  package var reconnects: Bool
  /// The requests crossed and the dialler decides: this counts only once it sends `confirm`.
  package var isTentative: Bool
  /// The accepting side's own request that this link makes needless, or 0.
  package var supersedes: UInt64
  /// Reliable messages received on this link so far.
  package var received: UInt64
  /// The accepting session's wish, which was not known when its node said hello.
  package var encryption: Hello.Encryption?

  package init(
    session: UInt64, reconnects: Bool, isTentative: Bool = false, supersedes: UInt64 = 0,
    received: UInt64 = 0,
    encryption: Hello.Encryption? = nil
  ) {
    self.session = session
    self.reconnects = reconnects
    self.isTentative = isTentative
    self.supersedes = supersedes
    self.received = received
    self.encryption = encryption
  }

  init(from reader: inout ByteReader) throws(WireError) {
    session = try reader.fixed()
    let flags: UInt8 = try reader.byte()
    reconnects = flags & 1 != 0
    isTentative = flags & 2 != 0
    encryption = Hello.Encryption(rawValue: (flags >> 2 & 3) &- 1)
    supersedes = try reader.fixed()
    received = try reader.number()
  }

  func write(to writer: inout ByteWriter) {
    writer.fixed(session)
    let wish: UInt8 = encryption.map { $0.rawValue + 1 } ?? 0
    writer.byte((reconnects ? 1 : 0) | (isTentative ? 2 : 0) | wish << 2)
    writer.fixed(supersedes)
    writer.number(received)
  }
}
