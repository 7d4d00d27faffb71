import NearbyPlatform
import NearbyWire

/// Turns one connection's frames into encrypted bytes on its socket, and back.
///
/// It has its own lock, and is called without the loop's, so that connections do this side by side.
final class FrameSocket: Sendable {
  enum Input: Sendable {
    case frame(SessionFrame)
    case record(Buffer, channel: UInt32)
  }

  /// What one read of the socket brought, in this order.
  struct Intake: Sendable {
    /// The peer's chain, if this read completed the handshake.
    var certificates: [Certificate]?
    var inputs: [Input] = []
    var failure: (any Error)?
    var isAtEnd: Bool = false
    /// Whether `receive` should be called again for what has been read already.
    var hasMore: Bool = false
    /// Whether TLS has something to say, which the next `send` takes along.
    var hasOutput: Bool = false
  }

  struct Output: Sendable {
    let head: [UInt8]
    var body: Buffer?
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

  enum Departure: Sendable { case complete, congested, broken }

  private struct State {
    let stream: TLSStream
    let head = Buffer(capacity: FrameHeader.size)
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

  /// From now on the peer may send large frames.
  func admit(allowingPlain: Bool) {
    state.withLock {
      $0.isMember = true
      $0.allowsPlain = allowingPlain
      $0.stream.receivesInBulk = true
    }
  }

  /// Until the peer is admitted this gives one frame at a time, since each may change what the next can be.
  func receive(fromSocket: Bool) -> Intake {
    state.withLock { state in
      var intake = Intake()
      do {
        intake.isAtEnd = try fromSocket && !state.stream.fill(from: socket)
        if !state.isSecure, !intake.isAtEnd, try state.stream.handshake() {
          state.isSecure = true
          intake.certificates = state.stream.peerCertificates
        }
        while state.isSecure, !intake.hasMore, let input = try Self.nextInput(&state) {
          intake.inputs.append(input)
          intake.hasMore = !state.isMember
        }
      } catch {
        // A failed handshake leaves an alert that tells the other side why.
        try? state.stream.flush(to: socket)
        intake.failure = error
      }
      intake.hasOutput = state.stream.hasOutput
      return intake
    }
  }

  /// Encrypts all of `outputs`, and sends as much as the socket takes. The rest leaves with later calls.
  func send(_ outputs: [Output]) -> Departure {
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

  /// Decrypts each payload straight into the buffer that carries it on. Nil when more bytes are needed.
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
