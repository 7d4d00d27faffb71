import CNearbyCurl
import NearbyPlatform

/// An HTTP client built on libcurl, which sends to LocalSend devices and downloads resources from URLs.
///
/// It makes one call at a time and reuses its connections. Cancelling a task ends that task's call at once.
package final class HTTPClient: Sendable {
  /// How the client connects to servers and checks their certificates.
  package enum Mode: Sendable {
    /// The client uses the system's certificate authorities and proxies, and follows redirects, as a browser
    /// does.
    case web
    /// The client connects to a device without a proxy, and presents `credentials` (a key and certificate in
    /// PEM). During the handshake, `accepts` receives the server's certificate in DER and returns whether to
    /// continue.
    case direct(credentials: String, accepts: @Sendable ([UInt8]) -> Bool)
  }

  private let curl: Curl
  private let mode: Mode
  /// The address of libcurl's multi handle, which holds the open connections. It is an integer because a
  /// pointer is not `Sendable`.
  private let multiAddress: UInt
  /// The lock that is held for the whole of each call, so that only one thread drives the multi handle.
  private let callLock = Locked<Void>(())
  private var multi: Curl.Handle? { Curl.Handle(bitPattern: multiAddress) }

  package init(_ mode: Mode) throws {
    curl = try Curl.load()
    if case .direct = mode, !CertificateCheck.isAvailable(in: curl) {
      throw HTTPFailure(.setup, "libcurl.so.4 was not built with this system's OpenSSL. Install libcurl4.")
    }
    guard let multi = curl.makeMulti() else { throw HTTPFailure(.setup, "libcurl is out of memory") }
    self.mode = mode
    multiAddress = UInt(bitPattern: multi)
  }

  deinit { _ = multi.map(curl.freeMulti) }

  package func perform(_ call: HTTPCall) async throws -> HTTPReply {
    try Task.checkCancellation()
    let thread = HTTPCallThread()
    let outcome = Watched<Result<HTTPReply, any Error>?>(nil)
    // A call may wait until a person answers, so it gets its own thread instead of a shared blocking thread.
    try startThread { outcome.set(self.callLock.withLock { _ in Result { try self.run(call, on: thread) } }) }
    if let result = try? await outcome.first({ $0 }) { return try result.get() }
    // The wait above ends without a result only if the task was cancelled.
    thread.isCancelled.set(true)
    _ = multi.map(curl.wake)
    // The call's closures must not run after this method returns, so a new, uncancelled task waits for the
    // thread.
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
      // libcurl waits for at most 1,000 ms, or until its own next deadline if that is sooner.
      _ = curl.poll(multi, nil, 0, 1000, nil)
    }
    throw CancellationError()
  }
}
