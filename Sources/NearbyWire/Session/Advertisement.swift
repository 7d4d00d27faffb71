/// The contents of a node's DNS-SD TXT record: its ID, its name and the application's information. Anyone can
/// publish such a record, so nothing in it is verified.
package struct Advertisement: Equatable, Sendable {
  package static let pairBytes: Int = 255
  /// The most bytes of all `info` pairs together, which keeps the whole record within one Ethernet frame.
  package static let infoBytes: Int = 1000

  package let id: [UInt8]
  package let name: String
  /// A random number for each run of the node, so that a restart changes the record.
  package let instance: UInt64
  package let info: [String: String]

  /// Creates an advertisement. Throws if `info` has an invalid key or is too large.
  package init(id: [UInt8], name: String, instance: UInt64, info: [String: String]) throws(WireError) {
    var total: Int = 0
    for (key, value) in info {
      guard Self.isInfoKey(key) else {
        throw WireError("a key must be printable ASCII without \"=\" and not begin with \"_\"")
      }
      let size: Int = key.utf8.count + 1 + value.utf8.count
      guard size <= Self.pairBytes else {
        throw WireError("\"\(key)\" and its value take over \(Self.pairBytes) bytes")
      }
      total += size + 1
    }
    guard total <= Self.infoBytes else { throw WireError("it takes over \(Self.infoBytes) bytes in all") }
    self.id = id
    self.name = name
    self.instance = instance
    self.info = info
  }

  /// Parses a TXT record. Returns nil if the record is not a node's, or is from an unknown version.
  package init?(text: [[UInt8]]) {
    var pairs: [String: String] = [:]
    for entry in text {
      let key = String(decoding: entry.prefix { $0 != UInt8(ascii: "=") }, as: UTF8.self)
      // DNS-SD gives a repeated key its first value.
      if pairs[key] == nil {
        pairs[key] = String(validating: entry.dropFirst(key.utf8.count + 1), as: UTF8.self)
      }
    }
    guard pairs["_v"] == "1", let id = pairs["_id"].flatMap({ Base32.decode($0.utf8) }), id.count == 32,
      let name = pairs["_name"], (1...SessionLimits.nameBytes).contains(name.utf8.count),
      let instance = pairs["_run"].flatMap({ UInt64($0, radix: 16) })
    else { return nil }
    try? self.init(id: id, name: name, instance: instance, info: pairs.filter { Self.isInfoKey($0.key) })
  }

  package var text: [[UInt8]] {
    let own: [String] = [
      "_v=1", "_id=\(Base32.encode(id))", "_name=\(name)", "_run=\(String(instance, radix: 16))",
    ]
    return (own + info.map { "\($0.key)=\($0.value)" }.sorted()).map { Array($0.utf8) }
  }

  private static func isInfoKey(_ key: String) -> Bool {
    !key.isEmpty && !key.hasPrefix("_")
      && key.utf8.allSatisfy { (0x20...0x7E).contains($0) && $0 != UInt8(ascii: "=") }
  }
}
