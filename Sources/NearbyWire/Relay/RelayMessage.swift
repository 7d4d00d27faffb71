/// What a sender and a receiver say about fellow receivers. docs/internals/transfer-protocol.md gives the layouts and the order.
///
/// A *hop* is one receiver drawing on another. The sender numbers hops, so that late news of an old one is known as such.
package enum RelayMessage: Equatable, Sendable {
  /// The sender may have other receivers for this content. If it has none yet, there is nothing to wait for.
  case proposal(beginsDirectly: Bool)
  /// The receiver has accepted and will draw on a fellow. Unless it begins directly, it waits to be told where.
  case ready(passesOn: Bool)
  /// The one key that may draw on this receiver, in place of any earlier one.
  case grant(hop: Int, fellow: [UInt8])
  case revocation
  /// What lets the grant's holder in, or 0 if the receiver will not have it.
  case entry(hop: Int, joinKey: UInt64)
  /// Where the receiver is to draw from now on.
  case introduction(hop: Int, fellow: [UInt8], JoinDetails)
  case direct
  case fault(hop: Int, RelayFault)
  /// Asks for the SHA-256 of each range.
  case digestRequest([Range<Int64>])
  /// Answers the oldest request. Empty if the sender cannot vouch for all of it.
  case digests([[UInt8]])

  private enum Tag: UInt8 {
    case proposal, ready, grant, revocation, entry, introduction, direct, fault, digestRequest, digests
  }

  /// Of a key's ID and of a digest, which are both SHA-256.
  private static let digestBytes: Int = 32

  /// Nil for a message of a later version.
  init?(from reader: inout ByteReader) throws(WireError) {
    switch Tag(rawValue: try reader.byte()) {
    case .proposal: self = .proposal(beginsDirectly: try reader.byte() & 1 != 0)
    case .ready: self = .ready(passesOn: try reader.byte() & 1 != 0)
    case .grant: self = .grant(hop: try reader.number(), fellow: try reader.raw(Self.digestBytes))
    case .revocation: self = .revocation
    case .entry: self = .entry(hop: try reader.number(), joinKey: try reader.fixed())
    case .introduction:
      self = .introduction(
        hop: try reader.number(), fellow: try reader.raw(Self.digestBytes), try JoinDetails(from: &reader))
    case .direct: self = .direct
    case .fault: self = .fault(hop: try reader.number(), RelayFault(rawValue: try reader.byte()) ?? .lost)
    case .digestRequest:
      let ranges: [Range<Int64>] = try ContentRequest(from: &reader).ranges
      guard (1...RelayLimits.blocksPerRequest).contains(ranges.count),
        ranges.allSatisfy({ $0.count <= RelayLimits.blockBytes })
      else { throw WireError("a request for digests has no ranges, too many, or one longer than a block") }
      self = .digestRequest(ranges)
    case .digests:
      var digests: [[UInt8]] = []
      for _ in 0..<(try reader.number(atMost: RelayLimits.blocksPerRequest)) {
        digests.append(try reader.raw(Self.digestBytes))
      }
      self = .digests(digests)
    case nil: return nil
    }
  }

  func write(to writer: inout ByteWriter) {
    func begin(_ tag: Tag) { writer.byte(tag.rawValue) }
    switch self {
    case .proposal(let beginsDirectly):
      begin(.proposal)
      writer.byte(beginsDirectly ? 1 : 0)
    case .ready(let passesOn):
      begin(.ready)
      writer.byte(passesOn ? 1 : 0)
    case .grant(let hop, let fellow):
      begin(.grant)
      writer.number(hop)
      writer.raw(fellow)
    case .revocation: begin(.revocation)
    case .entry(let hop, let joinKey):
      begin(.entry)
      writer.number(hop)
      writer.fixed(joinKey)
    case .introduction(let hop, let fellow, let joinDetails):
      begin(.introduction)
      writer.number(hop)
      writer.raw(fellow)
      joinDetails.write(to: &writer)
    case .direct: begin(.direct)
    case .fault(let hop, let fault):
      begin(.fault)
      writer.number(hop)
      writer.byte(fault.rawValue)
    case .digestRequest(let ranges):
      begin(.digestRequest)
      ContentRequest(.digests, ranges).write(to: &writer)
    case .digests(let digests):
      begin(.digests)
      writer.number(digests.count)
      writer.raw(digests.joined())
    }
  }
}

/// Why a receiver has stopped drawing on a fellow.
package enum RelayFault: UInt8, CaseIterable, Sendable, Error {
  /// It was not reached, would not have the receiver, or went away.
  case lost
  /// It does not hold what was asked for, through no fault of its own.
  case lacking
  /// Its bytes did not have the sender's digest, or it broke the protocol.
  case wrong
}
