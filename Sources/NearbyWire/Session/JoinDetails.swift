/// The endpoints at which a node listens, and the join key that admits a peer to its session. The key is 0 if
/// the node takes no introductions.
package struct JoinDetails: Equatable, Sendable {
  package var joinKey: UInt64
  package var endpoints: [Endpoint]

  package init(joinKey: UInt64, endpoints: [Endpoint]) {
    self.joinKey = joinKey
    self.endpoints = endpoints
  }

  init(from reader: inout ByteReader) throws(WireError) {
    joinKey = try reader.fixed()
    endpoints = try Endpoint.list(from: &reader)
  }

  func write(to writer: inout ByteWriter) {
    writer.fixed(joinKey)
    Endpoint.write(endpoints, to: &writer)
  }
}

/// The frame by which a session's member introduces another member, which the recipient then dials.
package struct Introduction: Equatable, Sendable {
  package var id: [UInt8]
  /// The token of the introduced member's session.
  package var session: UInt64
  package var joinDetails: JoinDetails

  package init(id: [UInt8], session: UInt64, joinDetails: JoinDetails) {
    self.id = id
    self.session = session
    self.joinDetails = joinDetails
  }

  init(from reader: inout ByteReader) throws(WireError) {
    id = try reader.raw(32)
    session = try reader.fixed()
    joinDetails = try JoinDetails(from: &reader)
  }

  func write(to writer: inout ByteWriter) {
    writer.raw(id)
    writer.fixed(session)
    joinDetails.write(to: &writer)
  }
}
