import NearbyPlatform
import NearbyWire

/// Turns one connection's frames into encrypted bytes on its socket, and back.
///
/// `Connection` calls it without holding the loop's lock, so that several connections can encrypt and decrypt
/// in parallel. It has its own lock.
final class FrameSocket: Sendable {
  enum Input: Sendable {
    case frame(SessionFrame)
    case record(Buffer, channel: UInt32)
  }

  /// The result of one `receive`. The caller handles the certificates, the inputs, the failure and the end of
  /// the stream in that order.
  struct ReceiveResult: Sendable {
    /// The peer's certificate chain, if this read completed the handshake.
    var certificates: [Certificate]?
    var inputs: [Input] = []
    var failure: (any Error)?
    var isAtEnd: Bool = false
    /// Whether buffered bytes may hold more frames, so that `receive` should be called again.
    var hasMore: Bool = false
    /// Whether TLS has bytes of its own to send, such as handshake messages. The next `send` writes them.
    var hasOutput: Bool = false
  }

  /// An encoded frame. A record's payload stays in `body`, so that it is not copied.
  struct Output: Sendable {
    let head: [UInt8]
    var body: Buffer?
    /// Whether this is the `plain` frame, after which output is not encrypted.
    var endsEncryption: Bool = false

    var size: Int { head.count + (body?.count ?? 0) }

    init(_ output: MembershipMachine.Output) {
      switch output {
      case .frame(let frame):
        head = frame.encoded
        if case .plain = frame { endsEncryption = true }
      case .record(let record, let channel):
        body = record as? Buffer
        head = FrameHeader.encoded(.record, length: body?.count ?? 0, channel: channel)
      }
    }
  }

  /// The result of one `send`: everything was written, the socket was full, or writing failed.
  enum SendResult: Sendable { case complete, congested, broken }

  private struct State {
    let stream: TLSStream
    let head = Buffer(capacity: FrameHeader.size)
    /// The frame whose header has been read and whose payload is incomplete.
    var pending: (header: FrameHeader, payload: Buffer)?
    var isSecure: Bool = false
    var isMember: Bool = false
    var allowsPlain: Bool = false
  }

  private let socket: Socket
  private let state: Locked<State>

  init(_ socket: Socket, stream: TLSStream) {
    self.socket = socket
    state = Locked(State(stream: stream))
  }

  func exportedSecret(label: String, count: Int) -> [UInt8]? {
    state.withLock { try? $0.stream.exportedSecret(label: label, count: count) }
  }

  /// Allows the peer to send large frames, and with `allowingPlain` to stop encrypting.
  func admit(allowingPlain: Bool) {
    state.withLock {
      $0.isMember = true
      $0.allowsPlain = allowingPlain
      $0.stream.receivesInBulk = true
    }
  }

  /// Decrypts and parses the buffered bytes, after reading the socket if `fromSocket` is true.
  ///
  /// Before `admit` it returns one frame at a time, since handling a frame may change the limits for the
  /// next.
  func receive(fromSocket: Bool) -> ReceiveResult {
    state.withLock { state in
      var result = ReceiveResult()
      do {
        result.isAtEnd = try fromSocket && !state.stream.fill(from: socket)
        if !state.isSecure, !result.isAtEnd, try state.stream.handshake() {
          state.isSecure = true
          result.certificates = state.stream.peerCertificates
        }
        while state.isSecure, !result.hasMore, let input = try Self.nextInput(&state) {
          result.inputs.append(input)
          result.hasMore = !state.isMember
        }
      } catch {
        // A failed handshake leaves a TLS alert, which gives the peer the reason.
        try? state.stream.flush(to: socket)
        result.failure = error
      }
      result.hasOutput = state.stream.hasOutput
      return result
    }
  }

  /// Encrypts all of `outputs`, and writes as much as the socket takes. Later calls write the rest.
  func send(_ outputs: [Output]) -> SendResult {
    state.withLock { state in
      do {
        for output in outputs {
          try state.stream.write(output.head, output.body)
          if output.endsEncryption { state.stream.writesPlain = true }
        }
        try state.stream.flush(to: socket)
        return state.stream.hasOutput ? .congested : .complete
      } catch {
        return .broken
      }
    }
  }

  /// Returns the next frame or record, or nil if more bytes are needed. A payload is decrypted straight into
  /// the buffer that is handed on.
  private static func nextInput(_ state: inout State) throws -> Input? {
    while true {
      if state.pending == nil {
        guard try state.stream.read(into: state.head) else { return nil }
        let header: FrameHeader = try state.head.withBytes { [isMember = state.isMember] bytes in
          var reader = ByteReader(bytes)
          return try FrameHeader(from: &reader, isMember: isMember)
        }
        state.head.count = 0
        state.pending = (header, Buffer(capacity: header.length))
      }
      guard let (header, payload) = state.pending, try state.stream.read(into: payload) else { return nil }
      state.pending = nil
      if header.kind == .record { return .record(payload, channel: header.channel) }
      let frame: SessionFrame? = try payload.withBytes { bytes in
        var reader = ByteReader(bytes)
        return try SessionFrame(header, from: &reader)
      }
      switch frame {
      case nil, .ping: break
      case .plain:
        guard state.allowsPlain else { throw WireError("it stopped encrypting without agreement") }
        state.stream.readsPlain = true
      case let frame?: return .frame(frame)
      }
    }
  }
}
