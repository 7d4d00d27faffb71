/// The first frame in each direction of a connection, in which a node describes itself. TLS has already
/// proved the node's key.
package struct Hello: Equatable, Sendable {
  /// The wire form of a side's encryption setting.
  package enum Encryption: UInt8, Sendable, CaseIterable {
    case required, optional, none

    /// Returns whether the connection stays encrypted, or nil if the two settings conflict.
    package func agreement(with other: Encryption) -> Bool? {
      guard self == .none || other == .none else { return true }
      return self == .required || other == .required ? nil : false
    }
  }

  package var service: String
  package var name: String
  /// A random number for each run of a node, which tells apart processes that share one key.
  package var instance: UInt64
  package var encryption: Encryption
  /// The TCP port that the node listens on, or 0 if it does not listen.
  package var listeningPort: UInt16
  /// The UDP port for unreliable messages, or 0 if the node has none.
  package var datagramPort: UInt16
  /// The number that the peer must put in its datagrams for this connection.
  package var datagramToken: UInt64
  /// The raw values of the node's capabilities. Unknown values are ignored.
  package var capabilities: [String] = []

  package init(
    service: String, name: String, instance: UInt64, encryption: Encryption, listeningPort: UInt16,
    datagramPort: UInt16, datagramToken: UInt64
  ) {
    self.service = service
    self.name = name
    self.instance = instance
    self.encryption = encryption
    self.listeningPort = listeningPort
    self.datagramPort = datagramPort
    self.datagramToken = datagramToken
  }

  package var knownCapabilities: Set<Capability> { Set(capabilities.compactMap(Capability.init(rawValue:))) }
  package var isOutdated: Bool { !knownCapabilities.isSuperset(of: Capability.required) }

  init(from reader: inout ByteReader) throws(WireError) {
    let oldest: Int = try reader.number()
    let newest: Int = try reader.number()
    guard oldest <= SessionLimits.version, newest >= SessionLimits.version else {
      throw WireError(
        "it speaks versions \(oldest) to \(newest) of the protocol and this program speaks version "
          + "\(SessionLimits.version); update the older of the two")
    }
    service = try reader.text(atMost: SessionLimits.serviceBytes)
    name = try reader.text(atMost: SessionLimits.nameBytes)
    guard !name.isEmpty else { throw WireError("its name is empty") }
    instance = try reader.fixed()
    encryption = try reader.choice()
    listeningPort = try reader.fixed()
    datagramPort = try reader.fixed()
    datagramToken = try reader.fixed()
    for _ in 0..<(try reader.number(atMost: SessionLimits.capabilities)) {
      capabilities.append(try reader.text(atMost: SessionLimits.nameBytes))
    }
  }

  func write(to writer: inout ByteWriter) {
    writer.number(SessionLimits.version)
    writer.number(SessionLimits.version)
    writer.text(service)
    writer.text(name)
    writer.fixed(instance)
    writer.byte(encryption.rawValue)
    writer.fixed(listeningPort)
    writer.fixed(datagramPort)
    writer.fixed(datagramToken)
    writer.number(capabilities.count)
    for capability in capabilities { writer.text(capability) }
  }
}

extension ByteReader {
  /// Reads one byte as a case of `Choice`, and throws if there is no such case.
  fileprivate mutating func choice<Choice: RawRepresentable<UInt8>>() throws(WireError) -> Choice {
    let value: UInt8 = try byte()
    guard let choice = Choice(rawValue: value) else {
      throw WireError("\(value) is not a known \(Choice.self)")
    }
    return choice
  }
}
