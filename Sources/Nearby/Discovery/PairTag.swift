import NearbyPlatform
import NearbyWire

/// An anonymous advertisement, which a node publishes in place of its name and ID. Only a device that shares
/// a `PairSecret` with the node can identify it, and nobody else can tell that two tags have the same owner.
///
/// A tag is a random nonce and one *mark*, a truncated HMAC, for each secret. Random marks pad the tag, to
/// hide how many devices are paired.
package struct PairTag: Hashable, Sendable {
  /// A paired device, with the HMAC key for making marks for it and recognising marks from it.
  package struct Key: Hashable, Sendable {
    package let peer: Peer
    private let bytes: [UInt8]

    package init(for peer: Peer, sharing secret: PairSecret) throws(TLSError) {
      self.peer = peer
      bytes = try secret.key(for: "nearby tag 1")
    }

    /// Returns the first `size` bytes of the HMAC of `message`.
    package func mark(_ message: [UInt8], size: Int) throws(TLSError) -> [UInt8] {
      Array(try hmac(message, key: bytes).prefix(size))
    }
  }

  /// The most marks in a tag. With more, the record would outgrow a multicast DNS packet.
  package static let capacity: Int = 512
  private static let nonceBytes: Int = 16
  private static let markBytes: Int = 8
  private static let marksPerString: Int = 16

  private let nonce: [UInt8]
  private let marks: Set<[UInt8]>

  /// Creates a tag, with a new nonce, by which the first `capacity` of `keys` can recognise the node `id`.
  package init(of id: PeerID, for keys: [Key]) throws(TLSError) {
    nonce = Self.randomBytes(Self.nonceBytes)
    var marks: Set<[UInt8]> = []
    for key in keys.prefix(Self.capacity) { marks.insert(try Self.mark(of: id, nonce: nonce, key: key)) }
    while marks.isEmpty || marks.count % Self.marksPerString != 0 {
      marks.insert(Self.randomBytes(Self.markBytes))
    }
    self.marks = marks
  }

  /// Parses a TXT record. Returns nil if the record is not a tag.
  package init?(text: [[UInt8]]) {
    func values(after prefix: String) -> [[UInt8]] {
      text.filter { $0.starts(with: prefix.utf8) }.compactMap {
        Base32.decode($0.drop { $0 != UInt8(ascii: "=") }.dropFirst())
      }
    }
    let strings: [[UInt8]] = values(after: "_t").filter { $0.count == Self.markBytes * Self.marksPerString }
    guard let nonce = values(after: "_nonce=").first, nonce.count == Self.nonceBytes,
      (1...Self.capacity / Self.marksPerString).contains(strings.count)
    else { return nil }
    self.nonce = nonce
    marks = Set(strings.flatMap { Self.pieces(of: $0, size: Self.markBytes) })
  }

  /// The tag as a TXT record. The marks are sorted, so that a mark's position does not reveal its device.
  package var text: [[UInt8]] {
    let sorted: [UInt8] = marks.sorted { $0.lexicographicallyPrecedes($1) }.flatMap { $0 }
    let strings: [String] = Self.pieces(of: sorted, size: Self.markBytes * Self.marksPerString).enumerated()
      .map { "_t\($0)=\(Base32.encode($1))" }
    return (["_nonce=\(Base32.encode(nonce))"] + strings).map { Array($0.utf8) }
  }

  /// Returns the paired device that published this tag, or nil if none of `keys` matches.
  package func owner(among keys: [Key]) -> Peer? {
    let match: Key? = keys.first { key in
      guard let mark = try? Self.mark(of: key.peer.id, nonce: nonce, key: key) else { return false }
      return marks.contains(mark)
    }
    return match?.peer
  }

  var instanceName: String { hexadecimal(nonce.prefix(8)) }
  var hostName: String { hexadecimal(nonce.suffix(8)) }
  /// A number from the nonce, which takes the place of `Advertisement.instance`.
  var instance: UInt64 { nonce.prefix(8).reduce(0) { $0 << 8 | UInt64($1) } }

  /// Computes the mark that the node `id` publishes for `key`. Including the ID makes the two directions
  /// differ, so a node never mistakes its own tag for a peer's.
  private static func mark(of id: PeerID, nonce: [UInt8], key: Key) throws(TLSError) -> [UInt8] {
    try key.mark(id.bytes + nonce, size: markBytes)
  }

  package static func randomBytes(_ count: Int) -> [UInt8] {
    (0..<count).map { _ in .random(in: 0 ... .max) }
  }

  package static func pieces(of bytes: [UInt8], size: Int) -> [[UInt8]] {
    stride(from: 0, to: bytes.count, by: size).map { Array(bytes[$0...].prefix(size)) }
  }
}
