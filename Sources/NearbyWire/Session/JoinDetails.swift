/// A numeric address as it travels: no zone, since interface names mean nothing to another machine.
package struct Endpoint: Hashable, Sendable {
  /// 4 or 16 bytes.
  package let ip: [UInt8]
  package let port: UInt16

  package init(ip: [UInt8], port: UInt16) {
    self.ip = ip
    self.port = port
  }

  static func list(from reader: inout ByteReader) throws(WireError) -> [Endpoint] {
    var endpoints: [Endpoint] = []
    for _ in 0..<(try reader.number(atMost: SessionLimits.addresses)) {
      let ip: [UInt8] = try reader.blob(atMost: 16)
      guard ip.count == 4 || ip.count == 16 else { throw WireError("an address has \(ip.count) bytes") }
      endpoints.append(Endpoint(ip: ip, port: try reader.fixed()))
    }
    return endpoints
  }

  static func write(_ endpoints: [Endpoint], to writer: inout ByteWriter) {
    writer.number(min(endpoints.count, SessionLimits.addresses))
    for endpoint in endpoints.prefix(SessionLimits.addresses) {
      writer.blob(endpoint.ip)
      writer.fixed(endpoint.port)
    }
  }
}

/// Where a member listens, and the key that lets other members into its session (0 if it wants none).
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

/// Another member of the sender's session, for the receiver to dial.
package struct Introduction: Equatable, Sendable {
  package var id: [UInt8]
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
