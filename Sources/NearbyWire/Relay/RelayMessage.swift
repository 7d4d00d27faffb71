/// A message between a sender and a receiver about fetching content from fellow receivers.
/// docs/internals/transfer-protocol.md gives the layouts and the order.
///
/// A *hop* is one receiver fetching from another. The sender numbers hops, so that a late message about a
/// replaced hop can be recognised.
package enum RelayMessage: Equatable, Sendable {
  /// The sender proposes relaying. `beginsDirectly` is true if it has no other receiver yet, so that this
  /// receiver can fetch from the sender at once.
  case proposal(beginsDirectly: Bool)
  /// The receiver agrees to fetch from a fellow, and with `passesOn` also to serve one. Unless the proposal
  /// began directly, it waits for `introduction` or `direct`.
  case ready(passesOn: Bool)
  /// The sender names the only fellow that may fetch from this receiver, in place of any earlier grant.
  case grant(hop: Int, fellow: [UInt8])
  /// The sender withdraws the current grant.
  case revocation
  /// The receiver answers a grant with the join key for that fellow, or with 0 to refuse.
  case entry(hop: Int, joinKey: UInt64)
  /// The sender names the fellow that the receiver should fetch from.
  case introduction(hop: Int, fellow: [UInt8], JoinDetails)
  /// The sender instructs the receiver to fetch from the sender itself.
  case direct
  /// The receiver reports that it has stopped fetching over a hop.
  case fault(hop: Int, RelayFault)
  /// The receiver requests the SHA-256 of each range, to verify a fellow's bytes.
  case digestRequest([Range<Int64>])
  /// The sender answers the oldest `digestRequest`. The list is empty if it cannot read all ranges as
  /// offered.
  case digests([[UInt8]])

  private enum Tag: UInt8 {
    case proposal, ready, grant, revocation, entry, introduction, direct, fault, digestRequest, digests
  }

  /// The size of a peer ID and of a block's digest, which are both SHA-256.
  private static let digestBytes: Int = 32

  /// Reads a message. Returns nil for a kind that a later version has added.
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

/// The reason that a receiver has stopped fetching from a fellow.
package enum RelayFault: UInt8, CaseIterable, Sendable, Error {
  /// The fellow was unreachable, refused the receiver or disconnected.
  case lost
  /// The fellow does not hold the requested content, which is not held against it.
  case lacking
  /// The fellow's bytes did not match the sender's digest, or the fellow broke the protocol.
  case wrong
}
