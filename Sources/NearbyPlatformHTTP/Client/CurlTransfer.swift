import CNearbyCurl
import NearbyPlatform

/// The libcurl easy handle for one `HTTPCall`, which `HTTPClient` creates and runs on the call's thread.
///
/// It owns every buffer and object that the handle points to, so it must stay alive while libcurl uses the
/// handle.
final class CurlTransfer {
  let handle: Curl.Handle
  private let call: HTTPCall
  private let curl: Curl
  private let thread: HTTPCallThread
  private let errorBuffer: UnsafeMutablePointer<CChar> = .allocate(capacity: Int(CURL_ERROR_SIZE))
  private var headers: Curl.Handle?
  private var check: CertificateCheck?
  private var body: [UInt8] = []
  /// The error that one of the call's closures threw. It cannot pass through libcurl, so `reply` throws it
  /// later.
  private var callbackError: (any Error)?

  init(_ call: HTTPCall, mode: HTTPClient.Mode, curl: Curl, thread: HTTPCallThread) throws {
    guard !call.url.utf8.contains(0), let handle = curl.makeEasy() else {
      errorBuffer.deallocate()
      throw HTTPFailure(.badURL, "the URL is not valid")
    }
    self.handle = handle
    self.call = call
    self.curl = curl
    self.thread = thread
    errorBuffer.pointee = 0
    try set(CURLOPT_ERRORBUFFER, pointer: errorBuffer)
    try set(CURLOPT_URL, pointer: call.url)
    try set(CURLOPT_USERAGENT, pointer: "Ferry")
    try set(CURLOPT_NOSIGNAL, 1)
    try set(CURLOPT_TCP_KEEPALIVE, 1)
    try set(CURLOPT_BUFFERSIZE, HTTPLimits.clientBuffer)
    try set(CURLOPT_UPLOAD_BUFFERSIZE, HTTPLimits.clientBuffer)
    try set(CURLOPT_CONNECTTIMEOUT_MS, Int(HTTPLimits.connect / .milliseconds(1)))
    if let timeout = call.timeout { try set(CURLOPT_TIMEOUT_MS, max(1, Int(timeout / .milliseconds(1)))) }
    if let stall = call.stall {
      try set(CURLOPT_LOW_SPEED_LIMIT, 1)
      try set(CURLOPT_LOW_SPEED_TIME, max(1, Int(stall.components.seconds)))
    }
    try set(CURLOPT_WRITEFUNCTION, callback: Self.write, CURLOPT_WRITEDATA, self)
    try configure(mode)
    try configure(call.body)
  }

  deinit {
    curl.freeEasy(handle)
    curl.freeList(headers)
    errorBuffer.deallocate()
  }

  /// Returns the reply of a call that libcurl ended with `code`, or throws the reason why there is no reply.
  func reply(after code: CURLcode) throws -> HTTPReply {
    if let callbackError { throw callbackError }
    let status: Int = ferry_curl_long(curl.getInfo, handle, CURLINFO_RESPONSE_CODE)
    // An error status counts as a reply even if libcurl failed, because a server may refuse an upload and
    // close the connection while the body is still being sent.
    if code == CURLE_OK || status >= 400 { return HTTPReply(status: status, body: body) }
    if check?.hasRefused == true { throw HTTPFailure(.wrongCertificate, "it showed another certificate") }
    let hasSent: Bool = ferry_curl_long(curl.getInfo, handle, CURLINFO_REQUEST_SIZE) > 0
    let kind: HTTPFailure.Kind =
      switch code {
      case CURLE_URL_MALFORMAT, CURLE_UNSUPPORTED_PROTOCOL: .badURL
      case CURLE_COULDNT_RESOLVE_HOST, CURLE_COULDNT_RESOLVE_PROXY, CURLE_COULDNT_CONNECT: .unreachable
      case CURLE_SSL_CONNECT_ERROR, CURLE_PEER_FAILED_VERIFICATION: .handshake
      case CURLE_OPERATION_TIMEDOUT where !hasSent: .unreachable
      default: .broken
      }
    let text: UnsafePointer<CChar> =
      errorBuffer.pointee == 0 ? curl.describe(code.rawValue) : .init(errorBuffer)
    throw HTTPFailure(kind, printable(String(cString: text)))
  }

  private func configure(_ mode: HTTPClient.Mode) throws {
    try set(CURLOPT_PROTOCOLS, Int(CURLPROTO_HTTP | CURLPROTO_HTTPS))
    guard case .direct(let credentials, let accepts) = mode else {
      try set(CURLOPT_FOLLOWLOCATION, 1)
      try set(CURLOPT_MAXREDIRS, HTTPLimits.redirects)
      try set(CURLOPT_FAILONERROR, 1)
      // A request for an HTTPS URL must never be redirected to plain HTTP.
      if call.url.lowercased().hasPrefix("https:") { try set(CURLOPT_REDIR_PROTOCOLS, Int(CURLPROTO_HTTPS)) }
      return
    }
    try set(CURLOPT_PROXY, pointer: "")
    try set(CURLOPT_HTTP_VERSION, Int(CURL_HTTP_VERSION_1_1))
    try set(CURLOPT_SSLVERSION, Int(CURL_SSLVERSION_TLSv1_2))
    // Devices have self-signed certificates, so `CertificateCheck` replaces the checks of host name and
    // authority.
    try set(CURLOPT_SSL_VERIFYHOST, 0)
    try set(CURLOPT_CAINFO, pointer: nil)
    try set(CURLOPT_CAPATH, pointer: nil)
    // A resumed TLS session would skip the certificate check.
    try set(CURLOPT_SSL_SESSIONID_CACHE, 0)
    let check = CertificateCheck(accepts: accepts)
    self.check = check
    try set(CURLOPT_SSL_CTX_FUNCTION, callback: CertificateCheck.install, CURLOPT_SSL_CTX_DATA, check)
    var pem: [UInt8] = Array(credentials.utf8)
    try pem.withUnsafeMutableBytes { bytes in
      var blob = curl_blob(
        data: bytes.baseAddress, len: bytes.count, flags: UInt32(CURL_BLOB_COPY))
      try set(CURLOPT_SSLCERT_BLOB, pointer: &blob)
      try set(CURLOPT_SSLKEY_BLOB, pointer: &blob)
    }
  }

  private func configure(_ body: HTTPCall.Body) throws {
    switch body {
    case .none:
      return
    case .bytes(let bytes, let type):
      try post(length: Int64(bytes.count), type: type)
      try set(CURLOPT_COPYPOSTFIELDS, pointer: bytes + [0])
    case .stream(let length, let type, _):
      try post(length: length, type: type)
      try set(CURLOPT_READFUNCTION, callback: Self.read, CURLOPT_READDATA, self)
    }
  }

  private func post(length: Int64, type: String) throws {
    try set(CURLOPT_POST, 1)
    try require(ferry_curl_set_size(curl.setOption, handle, CURLOPT_POSTFIELDSIZE_LARGE, length))
    // The empty `Expect` header disables "100-continue". Waiting for it would cost a second for each file
    // with servers that ignore it.
    for line in ["Content-Type: \(type)", "Expect:"] { headers = curl.appendToList(headers, line) ?? headers }
    try set(CURLOPT_HTTPHEADER, pointer: headers)
  }

  private func receiveBody(_ bytes: UnsafeRawBufferPointer) throws {
    if let receive = call.receive {
      try receive(bytes)
      return
    }
    guard body.count + bytes.count <= call.replyLimit else {
      throw HTTPFailure(.replyTooLarge, "its reply is over \(formattedSize(Int64(call.replyLimit)))")
    }
    body += bytes
  }

  /// The callback through which libcurl delivers a piece of the reply's body. Returning anything but `count`
  /// fails the call.
  private static let write: curl_write_callback = { start, _, count, context in
    guard let context else { return 0 }
    let transfer = Unmanaged<CurlTransfer>.fromOpaque(context).takeUnretainedValue()
    do {
      try transfer.receiveBody(UnsafeRawBufferPointer(start: start, count: count))
      return count
    } catch {
      transfer.callbackError = error
      return -1
    }
  }

  /// The callback through which libcurl requests the next piece of a streamed request body.
  private static let read: curl_read_callback = { start, _, capacity, context in
    guard let context else { return Int(CURL_READFUNC_ABORT) }
    let transfer = Unmanaged<CurlTransfer>.fromOpaque(context).takeUnretainedValue()
    guard case .stream(_, _, let read) = transfer.call.body else { return 0 }
    do {
      return try read(UnsafeMutableRawBufferPointer(start: start, count: capacity), transfer.thread)
    } catch {
      transfer.callbackError = error
      return Int(CURL_READFUNC_ABORT)
    }
  }

  private func set(_ option: CURLoption, _ value: Int) throws {
    try require(ferry_curl_set_long(curl.setOption, handle, option, value))
  }

  private func set(_ option: CURLoption, pointer: UnsafeRawPointer?) throws {
    try require(ferry_curl_set_pointer(curl.setOption, handle, option, pointer))
  }

  private func set<Callback>(
    _ option: CURLoption, callback: Callback, _ dataOption: CURLoption, _ data: AnyObject
  ) throws {
    try set(option, pointer: unsafeBitCast(callback, to: UnsafeRawPointer.self))
    try set(dataOption, pointer: Unmanaged.passUnretained(data).toOpaque())
  }

  private func require(_ code: CURLcode) throws {
    guard code != CURLE_OK else { return }
    throw HTTPFailure(.setup, "libcurl refused an option: \(String(cString: curl.describe(code.rawValue)))")
  }
}
