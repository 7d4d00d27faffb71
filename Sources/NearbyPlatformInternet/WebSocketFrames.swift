import CNearbyWslay
import NearbyPlatform

/// The client's side of WebSocket framing, on wslay, which is loaded on first use. It does no I/O: bytes go
/// in and messages come out, and the other way round. It answers pings.
///
/// `WebSocket` owns it, and calls it under a lock.
final class WebSocketFrames {
  private typealias Context = wslay_event_context_ptr?
  private typealias Step = @convention(c) (Context) -> Int32

  /// The bytes to write to the server.
  var output: [UInt8] = []
  /// The messages that have arrived.
  var messages: [[UInt8]] = []
  private var input: ArraySlice<UInt8> = []
  private var context: Context = nil
  private let receiveStep: Step
  private let sendStep: Step
  private let wantsToRead: Step
  private let queueMessage: @convention(c) (Context, UnsafeRawPointer) -> Int32
  private let setError: @convention(c) (Context, Int32) -> Void
  private let release: @convention(c) (Context) -> Void

  /// A message of more than `messageLimit` bytes ends the connection.
  init(messageLimit: Int) throws {
    typealias Create =
      @convention(c) (UnsafeMutableRawPointer, UnsafeRawPointer, UnsafeMutableRawPointer) ->
      Int32
    let library = try DynamicLibrary("libwslay.so.1", debianPackage: "libwslay1")
    let create: Create = try library.function("wslay_event_context_client_init")
    let setLimit: @convention(c) (Context, UInt64) -> Void = try library.function(
      "wslay_event_config_set_max_recv_msg_length")
    receiveStep = try library.function("wslay_event_recv")
    sendStep = try library.function("wslay_event_send")
    wantsToRead = try library.function("wslay_event_want_read")
    queueMessage = try library.function("wslay_event_queue_msg")
    setError = try library.function("wslay_event_set_error")
    release = try library.function("wslay_event_context_free")
    var callbacks: wslay_event_callbacks = Self.callbacks
    var created: Context = nil
    guard create(&created, &callbacks, Unmanaged.passUnretained(self).toOpaque()) == 0 else {
      throw WebSocket.Failure("there is no memory for a connection")
    }
    context = created
    setLimit(context, UInt64(messageLimit))
  }

  deinit { release(context) }

  /// Decodes bytes from the server. Returns false if the server has closed the WebSocket or broken its rules.
  func receive(_ bytes: [UInt8]) -> Bool {
    input = bytes[...]
    return receiveStep(context) == 0 && sendStep(context) == 0 && wantsToRead(context) == 1
  }

  /// Encodes a text message. Returns false if the WebSocket is closed.
  func send(_ text: [UInt8]) -> Bool {
    text.withUnsafeBufferPointer { bytes in
      var message = wslay_event_msg(
        opcode: UInt8(WSLAY_TEXT_FRAME.rawValue), msg: bytes.baseAddress, msg_length: bytes.count)
      return queueMessage(context, &message) == 0 && sendStep(context) == 0
    }
  }

  private static var callbacks: wslay_event_callbacks {
    var callbacks = wslay_event_callbacks()
    callbacks.recv_callback = { context, buffer, capacity, _, owner in
      guard let frames = framesOf(owner) else { return -1 }
      let piece: ArraySlice<UInt8> = frames.input.prefix(capacity)
      guard !piece.isEmpty else {
        frames.setError(context, WSLAY_ERR_WOULDBLOCK.rawValue)
        return -1
      }
      UnsafeMutableRawBufferPointer(start: buffer, count: capacity).copyBytes(from: piece)
      frames.input = frames.input.dropFirst(piece.count)
      return piece.count
    }
    callbacks.send_callback = { _, bytes, count, _, owner in
      framesOf(owner)?.output += UnsafeBufferPointer(start: bytes, count: count)
      return count
    }
    callbacks.genmask_callback = { _, mask, count, _ in
      for index in 0..<count { mask?[index] = .random(in: .min ... .max) }
      return 0
    }
    callbacks.on_msg_recv_callback = { _, message, owner in
      guard let message = message?.pointee, message.opcode < WSLAY_CONNECTION_CLOSE.rawValue else { return }
      framesOf(owner)?.messages.append(
        Array(UnsafeBufferPointer(start: message.msg, count: message.msg_length)))
    }
    return callbacks
  }
}

private func framesOf(_ pointer: UnsafeMutableRawPointer?) -> WebSocketFrames? {
  pointer.map { Unmanaged<WebSocketFrames>.fromOpaque($0).takeUnretainedValue() }
}
