// swift-tools-version: 6.0
import PackageDescription

let package: Package = Package(
  name: "Ferry",
  products: [
    .executable(name: "ferry", targets: ["ferry"]),
    .library(name: "Nearby", targets: ["Nearby"]),
    .library(name: "NearbyHTTP", targets: ["Nearby", "NearbyHTTP", "NearbyResources"]),
    .library(name: "NearbyResources", targets: ["Nearby", "NearbyResources"]),
  ],
  targets: [
    // The service and its command.
    .executableTarget(
      name: "ferry",
      dependencies: [
        "FerryKit",
        "Gateways",
        "NearbyResources",
        "Platform",
      ]),
    .target(
      name: "FerryKit",
      dependencies: [
        "Nearby",
        "NearbyResources",
        "Platform",
      ]),

    // Gateways.
    .target(
      name: "Gateways",
      dependencies: ["FerryKit", "Nearby", "NearbyResources", "Platform", "PlatformHTTP", "Wire"]),
    .target(
      name: "NearbyHTTP", dependencies: ["Nearby", "NearbyResources", "Platform", "PlatformHTTP", "Wire"]),
    .target(
      name: "PlatformHTTP",
      dependencies: ["CCurl", "CLinux", "CMicroHTTPD", "COpenSSL", "CQREncode", "Platform"]),

    // The resource engine.
    .target(name: "NearbyResources", dependencies: ["Nearby", "Platform", "Wire"]),

    // Peers and sessions.
    .target(name: "Nearby", dependencies: ["Platform", "Wire"]),

    // Foundations.
    .target(name: "Wire"),
    .target(
      name: "Platform",
      dependencies: [
        "CLinux",
        "CAvahi",
        "COpenSSL",
        "CSQLite", "CXXHash", "CZlib", "CZstd",
      ]),

    // C libraries.
    .systemLibrary(name: "CLinux"),
    .systemLibrary(name: "CAvahi", providers: [.apt(["libavahi-client-dev", "libavahi-core-dev"])]),
    .systemLibrary(name: "CCurl", providers: [.apt(["libcurl4-openssl-dev"])]),
    .systemLibrary(name: "CMicroHTTPD", providers: [.apt(["libmicrohttpd-dev"])]),
    .systemLibrary(name: "COpenSSL", providers: [.apt(["libssl-dev"])]),
    .systemLibrary(name: "CQREncode", providers: [.apt(["libqrencode-dev"])]),
    .systemLibrary(name: "CSQLite", providers: [.apt(["libsqlite3-dev"])]),
    .systemLibrary(name: "CXXHash", providers: [.apt(["libxxhash-dev"])]),
    .systemLibrary(name: "CZlib", providers: [.apt(["zlib1g-dev"])]),
    .systemLibrary(name: "CZstd", providers: [.apt(["libzstd-dev"])]),

    // Examples, which see only what any other package would.
    .executableTarget(name: "hello", dependencies: ["Nearby"], path: "Examples/Hello", packageAccess: false),
    .executableTarget(
      name: "round-trip", dependencies: ["Nearby", "NearbyResources"], path: "Examples/RoundTrip",
      packageAccess: false),

    // Tests.
    .target(name: "TestSupport", dependencies: ["Platform"], path: "Tests/TestSupport"),
    .testTarget(
      name: "GatewayTests", dependencies: ["Gateways", "NearbyHTTP", "TestSupport"],
      exclude: ["Support/strict_localsend.py"]),
    .testTarget(name: "NearbyTests", dependencies: ["Nearby", "TestSupport"]),
    .testTarget(name: "NearbyResourcesTests", dependencies: ["NearbyResources", "TestSupport"]),
    .testTarget(name: "WireTests", dependencies: ["Wire", "TestSupport"]),
    .testTarget(name: "PlatformTests", dependencies: ["Platform", "TestSupport"]),
    .testTarget(name: "FerryKitTests", dependencies: ["FerryKit", "TestSupport"]),
    .testTarget(name: "CommandTests", dependencies: ["ferry", "FerryKit", "Platform", "TestSupport"]),
    .testTarget(name: "EndToEndTests", dependencies: ["TestSupport"]),
    .testTarget(name: "FuzzTests", dependencies: ["ferry", "Gateways", "TestSupport"]),
  ]
)
