import CNearbyMicroHTTPD

/// Carries one request through libmicrohttpd's calls: headers, pieces of the body, its end, the outcome.
/// Each step returns false to close the connection.
final class HTTPExchange {
  private let request: HTTPRequest
  private let handler: any HTTPHandler
  private var sink: (any HTTPBodySink)?
  private var source: (any HTTPBodySource)?
  /// An answer that is settled, and waits for the rest of the body to pass.
  private var answer: HTTPResponse?
  private var ignoredBytes: Int64 = 0
  private var hasAnswered: Bool = false

  init(_ request: HTTPRequest, handler: any HTTPHandler) {
    self.request = request
    self.handler = handler
  }

  func begin() -> Bool {
    do {
      switch try handler.handle(request) {
      case .respond(let response): settle(response)
      case .receive(let sink): self.sink = sink
      }
    } catch {
      settle(handler.response(for: error))
    }
    // An answer queued now costs the connection, but spares the client sending a large body in vain.
    let sparesBody: Bool =
      (request.contentLength ?? 0) > HTTPLimits.refusedBody || request.header("Expect") != nil
    return answer != nil && sparesBody ? end() : true
  }

  func receive(_ bytes: UnsafeRawBufferPointer) -> Bool {
    if answer == nil, let sink {
      do {
        try sink.append(bytes)
        return true
      } catch {
        settle(handler.response(for: error))
      }
    }
    ignoredBytes += Int64(bytes.count)
    // Draining a client that was refused for being slow would let it stay for ever.
    guard ignoredBytes > HTTPLimits.refusedBody || answer?.status == 408 else { return true }
    if let answer { request.interrupt(status: answer.status) }
    return false
  }

  func end() -> Bool {
    if answer == nil, let sink {
      do { settle(try sink.finish()) } catch { settle(handler.response(for: error)) }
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

  private func settle(_ response: HTTPResponse) {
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
          // libmicrohttpd's MHD_CONTENT_READER_END_WITH_ERROR.
          let failure: Int = -2
          guard let context else { return failure }
          let exchange: HTTPExchange = Unmanaged<HTTPExchange>.fromOpaque(context).takeUnretainedValue()
          let buffer: UnsafeMutableRawBufferPointer = .init(start: start, count: capacity)
          guard let count = try? exchange.source?.read(into: buffer), count > 0 else { return failure }
          return count
        }, context.toOpaque(), { $0.map { Unmanaged<HTTPExchange>.fromOpaque($0).release() } })
      if response == nil { context.release() }
      return response
    }
  }
}
