import NearbyPlatform
import NearbyWire

/// Encrypts and decrypts the unreliable messages that travel over UDP beside one connection.
///
/// The keys come from the connection's TLS exporter, so only its two ends can derive them. `Membership` makes
/// a path for each connection, and uses it under the loop's lock.
final class DatagramPath {
  private typealias Key = (generation: UInt64, cipher: DatagramCipher)

  /// The number that the peer puts in its datagrams, by which the node finds this path.
  let ownToken: UInt64
  private let connection: Connection
  private let peerToken: UInt64
  private let ownPort: UInt16
  private var route: Route
  private var window = ReplayWindow()
  /// The key for outgoing datagrams. It is derived on first use, since most connections carry none.
  private var sealing: Key?
  private var opening: Key?
  var sentCount: UInt64 = 0

  /// Returns nil for a connection on a `Medium`, which has no UDP.
  init?(connection: Connection, greeting: Greeting) {
    guard let route = connection.route else { return nil }
    self.connection = connection
    ownToken = greeting.ours.datagramToken
    ownPort = greeting.ours.datagramPort
    peerToken = greeting.theirs.datagramToken
    self.route = route
    self.route.address.port = greeting.theirs.datagramPort
  }

  func send(_ bytes: [UInt8], through ports: Ports) {
    sentCount += 1
    let header: [UInt8] = DatagramHeader(token: peerToken, counter: sentCount).encoded
    sealing = key(for: sentCount, fromDialer: connection.isDialer, reusing: sealing)
    guard route.address.port != 0,
      let sealed = sealing?.cipher.seal(bytes, header: header, counter: sentCount)
    else { return }
    ports.send(datagram: header + sealed, from: ownPort, along: route)
  }

  /// Decrypts a datagram. Returns nil if it is forged, damaged or repeated.
  func open(_ sealed: [UInt8], header: DatagramHeader, from source: SocketAddress) -> [UInt8]? {
    guard let key = key(for: header.counter, fromDialer: !connection.isDialer, reusing: opening),
      let bytes = key.cipher.open(sealed, header: header.encoded, counter: header.counter),
      window.admit(header.counter)
    else { return nil }
    opening = key
    // NAT can change the peer's port, so replies follow it. The IP address stays that of the connection, so
    // nobody can redirect the replies to another host.
    if header.counter == window.newest, source.ip == route.address.ip { route.address.port = source.port }
    return bytes
  }

  /// Returns the key for the datagram numbered `counter`. The key is replaced after every
  /// `SessionLimits.datagramsPerKey` datagrams, and `last` is reused until then.
  private func key(for counter: UInt64, fromDialer: Bool, reusing last: Key?) -> Key? {
    let generation: UInt64 = counter / SessionLimits.datagramsPerKey
    if last?.generation == generation { return last }
    let label: String = "EXPORTER-nearby-datagrams" + (generation == 0 ? "" : "-\(generation)")
    let size: Int = DatagramCipher.keySize
    guard let keys = connection.exportedSecret(label: label, count: size * 2),
      let cipher = try? DatagramCipher(key: Array(fromDialer ? keys[..<size] : keys[size...]))
    else { return nil }
    return (generation, cipher)
  }
}
