import NearbyPlatform
import NearbyWire

/// Unreliable messages beside one connection, sealed with keys that only its two ends can derive.
final class DatagramPath {
  let ownToken: UInt64
  private let connection: Connection
  private let peerToken: UInt64
  private let ownPort: UInt16
  private var route: Route
  private var sentCount: UInt64 = 0
  private var window: ReplayWindow = ReplayWindow()

  /// Derived on first use, since most connections never carry a datagram.
  private lazy var ciphers: (sealing: DatagramCipher, opening: DatagramCipher)? = {
    let size: Int = DatagramCipher.keySize
    guard let keys = connection.exportedSecret(label: "EXPORTER-nearby-datagrams", count: size * 2),
      let fromDialer = try? DatagramCipher(key: Array(keys[..<size])),
      let toDialer = try? DatagramCipher(key: Array(keys[size...]))
    else { return nil }
    return connection.isDialer ? (fromDialer, toDialer) : (toDialer, fromDialer)
  }()

  init(connection: Connection, greeting: Greeting) {
    self.connection = connection
    ownToken = greeting.ours.datagramToken
    ownPort = greeting.ours.datagramPort
    peerToken = greeting.theirs.datagramToken
    route = connection.route
    route.address.port = greeting.theirs.datagramPort
  }

  func send(_ bytes: [UInt8], through ports: Ports) {
    sentCount += 1
    let header: [UInt8] = DatagramHeader(token: peerToken, counter: sentCount).encoded
    guard route.address.port != 0,
      let sealed = ciphers?.sealing.seal(bytes, header: header, counter: sentCount)
    else { return }
    ports.send(datagram: header + sealed, from: ownPort, along: route)
  }

  /// Nil for a datagram that is forged, damaged or repeated.
  func open(_ sealed: [UInt8], header: DatagramHeader, from source: SocketAddress) -> [UInt8]? {
    guard let bytes = ciphers?.opening.open(sealed, header: header.encoded, counter: header.counter),
      window.admit(header.counter)
    else { return nil }
    // Address translation changes ports. The address stays the connection's, so nobody can redirect the flow.
    if header.counter == window.newest, source.ip == route.address.ip { route.address.port = source.port }
    return bytes
  }
}
