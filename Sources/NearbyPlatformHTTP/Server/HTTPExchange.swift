import CNearbyMicroHTTPD

/// The state of one request while libmicrohttpd processes it, which connects the request to the
/// `HTTPHandler`.
///
/// `HTTPServer` calls `begin` for the headers, `receive` for each piece of the body, `end` after the body,
/// and `close` last. All calls come on the connection's thread. A method that returns false closes the
/// connection.
final class HTTPExchange {
  private let request: HTTPRequest
  private let handler: any HTTPHandler
  private var sink: (any HTTPBodySink)?
  private var source: (any HTTPBodySource)?
  /// The response, once it is decided. It is normally sent only after the rest of the request's body has
  /// arrived.
  private var answer: HTTPResponse?
  private var discardedBytes: Int64 = 0
  private var hasAnswered: Bool = false

  init(_ request: HTTPRequest, handler: any HTTPHandler) {
    self.request = request
    self.handler = handler
  }

  /// Passes the request's headers to the handler. Returns false to close the connection.
  func begin() -> Bool {
    do {
      switch try handler.handle(request) {
      case .respond(let response): setAnswer(response)
      case .receive(let sink): self.sink = sink
      }
    } catch {
      setAnswer(handler.response(for: error))
    }
    // Responding before the body has arrived closes the connection, but saves the client from sending a large
    // body in vain.
    let answersEarly: Bool =
      (request.contentLength ?? 0) > HTTPLimits.refusedBody || request.header("Expect") != nil
    return answer != nil && answersEarly ? end() : true
  }

  /// Passes a piece of the body to the sink, or discards the piece if the response is already decided.
  /// Returns false to close the connection.
  func receive(_ bytes: UnsafeRawBufferPointer) -> Bool {
    if answer == nil, let sink {
      do {
        try sink.append(bytes)
        return true
      } catch {
        setAnswer(handler.response(for: error))
      }
    }
    discardedBytes += Int64(bytes.count)
    // A client that was refused as too slow (408) is not drained, because it could then hold the connection
    // indefinitely.
    guard discardedBytes > HTTPLimits.refusedBody || answer?.status == 408 else { return true }
    if let answer { request.interrupt(status: answer.status) }
    return false
  }

  /// Finishes the sink, if needed, and queues the response. Returns false to close the connection.
  func end() -> Bool {
    if answer == nil, let sink {
      do {
        setAnswer(try sink.finish())
      } catch {
        setAnswer(handler.response(for: error))
      }
    }
    guard let answer, let response = makeResponse(answer.body) else { return false }
    let library: MicroHTTPD = request.library
    defer { library.destroyResponse(response) }
    for (name, value) in answer.headers where library.addHeader(response, name, value) != MHD_YES.rawValue {
      return false
    }
    hasAnswered = true
    return library.queue(request.connection, UInt32(clamping: answer.status), response) == MHD_YES.rawValue
  }

  /// Closes the sink and the source after the request has ended. A client that timed out without a response
  /// is sent a status first.
  func close(_ outcome: MHD_RequestTerminationCode) {
    sink?.close()
    source?.close(isComplete: outcome == MHD_REQUEST_TERMINATED_COMPLETED_OK)
    if outcome == MHD_REQUEST_TERMINATED_TIMEOUT_REACHED && !hasAnswered {
      request.interrupt(status: answer?.status ?? 408)
    }
    sink = nil
    source = nil
    answer = nil
  }

  private func setAnswer(_ response: HTTPResponse) {
    answer = response
    if case .stream(let source, _) = response.body { self.source = source }
  }

  private func makeResponse(_ body: HTTPResponse.Body) -> OpaquePointer? {
    switch body {
    case .bytes(let bytes):
      return request.library.responseFromBytes(bytes.count, bytes, MHD_RESPMEM_MUST_COPY.rawValue)
    case .stream(_, let length):
      let context: Unmanaged<HTTPExchange> = .passRetained(self)
      let response: OpaquePointer? = request.library.responseFromReader(
        UInt64(clamping: length), HTTPLimits.responseBlock,
        { context, _, start, capacity in
          // This is the value of libmicrohttpd's MHD_CONTENT_READER_END_WITH_ERROR.
          let failure: Int = -2
          guard let context else { return failure }
          let exchange = Unmanaged<HTTPExchange>.fromOpaque(context).takeUnretainedValue()
          let buffer = UnsafeMutableRawBufferPointer(start: start, count: capacity)
          guard let count = try? exchange.source?.read(into: buffer), count > 0 else { return failure }
          return count
        }, context.toOpaque(), { $0.map { Unmanaged<HTTPExchange>.fromOpaque($0).release() } })
      if response == nil { context.release() }
      return response
    }
  }
}
