import CNearbyCurl
import NearbyPlatform

/// Makes HTTP calls one after another, reusing its connection. Cancelling a task ends its call at once.
package final class HTTPClient: Sendable {
  package enum Mode: Sendable {
    /// As a browser would: the system's certificate authorities, its proxies, and redirects.
    case web
    /// Straight to a device, showing `credentials` (a key and certificate in PEM). `accepts` is given
    /// the server's certificate in DER during the handshake.
    case direct(credentials: String, accepts: @Sendable ([UInt8]) -> Bool)
  }

  private let curl: Curl
  private let mode: Mode
  /// libcurl's multi handle, which holds the open connections.
  private let address: UInt
  private let turn = Locked<Void>(())
  private var multi: Curl.Handle? { Curl.Handle(bitPattern: address) }

  package init(_ mode: Mode) throws {
    curl = try Curl.load()
    if case .direct = mode, !CertificateCheck.isAvailable(in: curl) {
      throw HTTPFailure(.setup, "libcurl.so.4 was not built with this system's OpenSSL. Install libcurl4.")
    }
    guard let multi = curl.makeMulti() else { throw HTTPFailure(.setup, "libcurl is out of memory") }
    self.mode = mode
    address = UInt(bitPattern: multi)
  }

  deinit { _ = multi.map(curl.freeMulti) }

  package func perform(_ call: HTTPCall) async throws -> HTTPReply {
    try Task.checkCancellation()
    let thread = HTTPCallThread()
    let outcome = Watched<Result<HTTPReply, any Error>?>(nil)
    // A call may wait for a person, so it takes none of the shared blocking threads.
    try startThread { outcome.set(self.turn.withLock { _ in Result { try self.run(call, on: thread) } }) }
    if let result = try? await outcome.first({ $0 }) { return try result.get() }
    thread.isCancelled.set(true)
    _ = multi.map(curl.wake)
    // The call's closures must not run after this returns.
    return try await Task { try await outcome.first { $0 } }.value.get()
  }

  private func run(_ call: HTTPCall, on thread: HTTPCallThread) throws -> HTTPReply {
    let transfer = try CurlTransfer(call, mode: mode, curl: curl, thread: thread)
    guard let multi, curl.add(multi, transfer.handle) == 0 else {
      throw HTTPFailure(.setup, "libcurl refused the request")
    }
    defer { _ = curl.remove(multi, transfer.handle) }
    var count: Int32 = 0
    while !thread.isCancelled.value {
      guard curl.advance(multi, &count) == 0 else { throw HTTPFailure(.setup, "libcurl failed") }
      if let message = curl.nextMessage(multi, &count)?.load(as: CURLMsg.self) {
        return try transfer.reply(after: message.data.result)
      }
      // libcurl shortens the wait to its own next deadline.
      _ = curl.poll(multi, nil, 0, 1000, nil)
    }
    throw CancellationError()
  }
}
