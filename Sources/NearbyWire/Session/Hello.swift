/// The first frame in each direction: what a node is, now that TLS has proved whose key it holds.
package struct Hello: Equatable, Sendable {
  package enum Encryption: UInt8, Sendable, CaseIterable {
    case required, optional, none

    /// Whether the connection stays encrypted, or nil if the two wishes cannot both be met.
    package func agreement(with other: Encryption) -> Bool? {
      guard self == .none || other == .none else { return true }
      return self == .required || other == .required ? nil : false
    }
  }

  package var service: String
  package var name: String
  /// Random for each run of a node, because several processes may share one key.
  package var instance: UInt64
  package var encryption: Encryption
  /// 0 if the node does not listen.
  package var listeningPort: UInt16
  /// 0 if the node takes no datagrams.
  package var datagramPort: UInt16
  /// Datagrams for this connection must carry this number.
  package var datagramToken: UInt64
  /// The names of its `Capability`s. Unknown ones are ignored.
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
  /// One byte that must be a case of `Choice`.
  fileprivate mutating func choice<Choice: RawRepresentable<UInt8>>() throws(WireError) -> Choice {
    let value: UInt8 = try byte()
    guard let choice = Choice(rawValue: value) else {
      throw WireError("\(value) is not a known \(Choice.self)")
    }
    return choice
  }
}
