/// The frame that accepts a `MembershipRequest`.
package struct MembershipAcceptance: Equatable, Sendable {
  package var session: UInt64
  package var reconnects: Bool
  /// Whether the acceptance counts only once the dialler sends `confirm`, because two requests crossed.
  package var isTentative: Bool
  /// The membership number of the accepting side's own crossed request, which this membership replaces, or 0.
  package var supersedes: UInt64
  /// The number of reliable messages that the accepting side has received in this membership.
  package var received: UInt64
  /// The accepting session's encryption setting, which was not known when its node sent the `Hello`.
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
    // Two bits hold the setting's raw value plus one, and zero means that there is no setting.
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
