import Glibc
import NearbyPlatform

/// The protocol on one L2CAP connection, which carries either a node's description or a stream for its TLS.
///
/// Each packet starts with a byte for its `Kind`. L2CAP cannot close one direction, and Linux before 6.10 drops
/// packets that a slow reader has no room for. So the protocol marks a stream's end, and has its own window.
struct BluetoothChannel: Sendable {
  enum Kind: UInt8 {
    /// The dialler's first packet, which says what it wants.
    case describe = 1
    case stream
    /// The answer to the first packet.
    case accepted
    case data
    case end
    /// The reader has taken half a window of `data` packets.
    case credit
  }

  private static let closed = SystemError(ECONNRESET, "receive by Bluetooth")

  private let socket: L2CAPSocket
  private let link: BluetoothLink

  /// Opens a channel for a `describe` or a `stream`.
  static func open(for kind: Kind, to place: BluetoothPlace, from adapter: BluetoothAdapter) async throws
    -> BluetoothChannel
  {
    let deadline: ContinuousClock.Instant = .now + BluetoothLimits.reopeningTime
    while true {
      do {
        guard let link = BluetoothLink(from: adapter, to: place.address) else { throw closed }
        let channel = BluetoothChannel(
          socket: try await .connected(to: place, from: adapter.address), link: link)
        try await channel.send(kind)
        guard try await channel.receive().kind == .accepted else { throw closed }
        return channel
      } catch let error as SystemError where error.code != ECONNREFUSED && .now < deadline {
        // Either end may be disconnecting the link after its last use, and takes no channel until that is done.
        try await Task.sleep(for: BluetoothLimits.reopeningInterval)
      }
    }
  }

  /// Takes an incoming connection, and returns it with what the dialler wants.
  static func accept(_ socket: L2CAPSocket, on adapter: BluetoothAdapter) async throws -> (
    BluetoothChannel, Kind
  ) {
    guard let remote = socket.remoteAddress, let link = BluetoothLink(from: adapter, to: remote) else {
      throw closed
    }
    let channel = BluetoothChannel(socket: socket, link: link)
    let kind: Kind = try await channel.receive().kind
    try await channel.send(.accepted)
    return (channel, kind)
  }

  private func send(_ kind: Kind, _ payload: some Collection<UInt8> = [UInt8]()) async throws {
    try await Self.write([kind.rawValue] + payload, to: socket.descriptor)
  }

  /// Returns the next packet. Throws if the other end has closed the channel or does not speak this protocol.
  private func receive() async throws -> (kind: Kind, payload: ArraySlice<UInt8>) {
    let packet: [UInt8] = try await Self.read(atMost: BluetoothLimits.packetBytes, from: socket.descriptor)
    guard let kind = packet.first.flatMap(Kind.init) else { throw Self.closed }
    return (kind, packet.dropFirst())
  }

  // MARK: Descriptions

  func receiveDescription() async throws -> [UInt8] {
    var description: [UInt8] = []
    while case (.data, let payload) = try await receive() {
      description += payload
      guard description.count <= BluetoothLimits.descriptionBytes else {
        throw SystemError(EMSGSIZE, "read a device's description")
      }
    }
    return description
  }

  func send(description: [UInt8]) async throws {
    let size: Int = socket.packetBytes - 1
    for start in stride(from: 0, to: description.count, by: size) {
      try await send(.data, description[start...].prefix(size))
    }
    try await send(.end)
    // Closing would discard what is still queued, so the dialler closes first.
    _ = try? await receive()
  }

  // MARK: Streams

  /// Returns a stream socket whose bytes travel over this channel. A task copies them until either the socket
  /// or the channel is closed, and then closes the other.
  func makeStream() throws -> Descriptor {
    let (outer, inner): (Socket, Socket) = try Socket.pair()
    var size: Int32 = BluetoothLimits.streamBuffer
    _ = outer.descriptor.withNumber {
      setsockopt($0, SOL_SOCKET, SO_SNDBUF, &size, socklen_t(MemoryLayout<Int32>.size))
    }
    let credit = Watched(BluetoothLimits.window)
    let endedDirections = Watched(0)
    Task {
      try? await race(
        {
          try await copy(from: inner, spending: credit)
          endedDirections.update { $0 += 1 }
          try await within(BluetoothLimits.closingTime) { try await endedDirections.wait { $0 >= 2 } }
        },
        { try await copy(to: inner, earning: credit, noting: endedDirections) })
    }
    return outer.descriptor
  }

  private func copy(from stream: Socket, spending credit: Watched<Int>) async throws {
    let size: Int = socket.packetBytes - 1
    while case let bytes = try await Self.read(atMost: size, from: stream.descriptor), !bytes.isEmpty {
      try await credit.claim { credit in
        guard credit > 0 else { return false }
        credit -= 1
        return true
      }
      try await send(.data, bytes)
    }
    try await send(.end)
  }

  private func copy(to stream: Socket, earning credit: Watched<Int>, noting endedDirections: Watched<Int>)
    async throws
  {
    let half: Int = BluetoothLimits.window / 2
    var taken: Int = 0
    while true {
      switch try await receive() {
      case (.data, let payload):
        // A node that has closed its socket reads no more, but what it wrote must still go out.
        try? await Self.write(Array(payload), to: stream.descriptor)
        taken = (taken + 1) % half
        if taken == 0 { try await send(.credit) }
      case (.credit, _):
        credit.update { $0 = min($0 + half, BluetoothLimits.window) }
      case (.end, _):
        stream.finishSending()
        endedDirections.update { $0 += 1 }
      case (.describe, _), (.stream, _), (.accepted, _):
        return
      }
    }
  }

  private static func read(atMost count: Int, from socket: Descriptor) async throws -> [UInt8] {
    var bytes = [UInt8](repeating: 0, count: count)
    let size: Int = try await socket.whenReady(.readable, "receive by Bluetooth") {
      recv($0, &bytes, count, 0)
    }
    return Array(bytes.prefix(size))
  }

  private static func write(_ bytes: [UInt8], to socket: Descriptor) async throws {
    var rest: [UInt8] = bytes
    while !rest.isEmpty {
      let size: Int = try await socket.whenReady(.writable, "send by Bluetooth") {
        Glibc.send($0, rest, rest.count, Int32(MSG_NOSIGNAL))
      }
      rest.removeFirst(size)
    }
  }
}
