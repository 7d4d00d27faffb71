import FerryTestSupport
import Foundation
import Nearby
import NearbyPlatform
import NearbyWire

/// A port that takes connections and never says anything.
struct RawListener {
  let socket: Socket

  init() throws { socket = try Socket.bound(.stream, port: 0, device: "lo") }

  var address: Address { Address(host: "127.0.0.1", port: socket.localPort) }
}

func connectRaw(to port: UInt16) throws -> Socket {
  try Socket.connecting(to: SocketAddress(numeric: "127.0.0.1", port: port)!, device: nil)
}

extension Socket {
  /// Whether the other end has hung up. Discards what it sent.
  var isHungUp: Bool {
    do {
      return try receive(into: Buffer(capacity: 4096)) == 0
    } catch {
      return true
    }
  }
}

/// A peer that speaks TLS properly and then sends whatever the test likes.
final class RawPeer {
  private let socket: Socket
  let stream: TLSStream
  private let service: ServiceType
  var capabilities = Capability.required

  convenience init(to node: Node, service: ServiceType, identity: Identity? = nil) async throws {
    try await self.init(port: node.listen(), service: service, identity: identity)
  }

  init(port: UInt16, service: ServiceType, identity: Identity? = nil) async throws {
    self.service = service
    let context = try TLSContext((identity ?? Identity.generate()).credentials)
    socket = try connectRaw(to: port)
    stream = try TLSStream(context: context, isClient: true)
    try await shakeHands()
  }

  var hello: SessionFrame {
    var hello = Hello(
      service: service.description, name: "raw", instance: 1, encryption: .required, listeningPort: 0,
      datagramPort: 0, datagramToken: 0)
    hello.capabilities = capabilities.map(\.rawValue)
    return .hello(hello)
  }

  /// Takes a node's call, rather than making one.
  init(answeringAt listener: RawListener, service: ServiceType) async throws {
    self.service = service
    socket = try await eventually("a call") { try listener.socket.accept()?.0 }
    stream = try TLSStream(context: TLSContext(Identity.generate().credentials), isClient: false)
    try await shakeHands()
    // The caller speaks first.
    _ = try await nextFrame()
  }

  private func shakeHands() async throws {
    try await waitUntil("the handshake") {
      _ = try stream.fill(from: socket)
      defer { try? stream.flush(to: socket) }
      return try stream.handshake()
    }
  }

  /// Stops quietly if the node hangs up.
  func send(_ bytes: [UInt8]) async throws {
    try stream.write(bytes)
    try await waitUntil("room to send") { (try? stream.flush(to: socket)) == nil || !stream.hasOutput }
  }

  func invite() async throws {
    let request = MembershipRequest(
      membership: .random(in: 1 ... .max), session: 1, reconnects: false, purpose: .invite(context: []))
    try await send(hello.encoded + SessionFrame.request(request).encoded)
  }

  /// Reads up to the node's goodbye. Nil if it hangs up without one.
  func goodbye() async throws -> Goodbye? {
    while let frame = try await nextFrame() {
      if case .goodbye(let goodbye) = frame { return goodbye }
    }
    return nil
  }

  /// Nil if the node hangs up.
  private func nextFrame() async throws -> SessionFrame? {
    guard let head = try await read(FrameHeader.size) else { return nil }
    let header = try ByteReader.reading(head) { try FrameHeader(from: &$0, isMember: true) }
    guard let payload = try await read(header.length) else { return nil }
    return try ByteReader.reading(payload) { try SessionFrame(header, from: &$0) }
  }

  private func read(_ count: Int) async throws -> [UInt8]? {
    let buffer = Buffer(capacity: count)
    let isWhole: Bool = try await eventually("\(count) bytes") {
      let isOpen = (try? stream.fill(from: socket)) ?? false
      return try stream.read(into: buffer) ? true : isOpen ? nil : false
    }
    return isWhole ? buffer.withBytes(Array.init) : nil
  }
}

/// Forwards TCP connections to a port, keeps what it saw, and can cut them.
final class Forwarder: @unchecked Sendable {
  private let loop: EventLoop
  private let listener: RawListener
  private var watches: [EventLoop.Token] = []
  /// To the port, and from it.
  private var traffic = [Data(), Data()]

  init(to port: UInt16) throws {
    loop = try EventLoop()
    listener = try RawListener()
    _ = try loop.locked {
      try loop.watch(listener.socket.descriptor, for: .readable) { [self] _ in
        guard let (inner, _) = try? listener.socket.accept(), let outer = try? connectRaw(to: port) else {
          return
        }
        pipe(inner, to: outer, direction: 0)
        pipe(outer, to: inner, direction: 1)
      }
    }
  }

  var address: Address { listener.address }

  func hasSeen(_ text: String) -> Bool {
    loop.locked { traffic.contains { $0.range(of: Data(text.utf8)) != nil } }
  }

  /// How many TLS records in each direction had the 22 bytes of a KeyUpdate. No frame is as short.
  var keyUpdates: [Int] {
    loop.locked { traffic }.map { bytes in
      var offset = 0
      var count = 0
      while offset + 5 <= bytes.count {
        let length = Int(bytes[offset + 3]) << 8 | Int(bytes[offset + 4])
        if length == 22 { count += 1 }
        offset += 5 + length
      }
      return count
    }
  }

  func cut() { loop.locked(dropAll) }

  func stop() { loop.locked(loop.stop) }

  private func dropAll() {
    watches.forEach(loop.unwatch)
    watches = []
  }

  private func pipe(_ source: Socket, to sink: Socket, direction: Int) {
    let watch = try? loop.watch(source.descriptor, for: .readable) { [self] _ in
      let buffer = Buffer(capacity: 16 << 10)
      do {
        guard try source.receive(into: buffer) != 0 else { return dropAll() }
        buffer.withBytes { traffic[direction].append(contentsOf: $0) }
        var sent = 0
        while sent < buffer.count { sent += try sink.send(buffer, from: sent) }
      } catch {
        dropAll()
      }
    }
    watches += watch.map { [$0] } ?? []
  }
}
