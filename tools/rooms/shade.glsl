#version 330
uniform sampler2D picture;
uniform sampler2DShadow lamp_shadow, window_shadow;
uniform sampler3D clearance;
uniform mat4 lamp_from_world, window_from_world;
uniform vec3 eye, lamp, window, grid_origin, grid_extent, colour;
uniform float gloss, glow;
in vec3 position, normal;
in vec2 uv;
out vec4 result;

// 1 where nothing but this surface lies within `reach` metres of a point that far above it.
float openness(vec3 n, float reach) {
    float free = texture(clearance, (position + n * reach - grid_origin) / grid_extent).r;
    return min((free + 0.02) / reach, 1.0);
}

float unshadowed(sampler2DShadow map, mat4 light_from_world, vec3 n) {
    vec4 clip = light_from_world * vec4(position + n * 0.05, 1);
    vec3 p = clip.xyz / clip.w * 0.5 + 0.5 - vec3(0, 0, 0.0003);
    float lit = texture(map, p + vec3(0.0012, 0.0004, 0)) + texture(map, p + vec3(-0.0009, 0.0008, 0))
        + texture(map, p + vec3(-0.0003, -0.0012, 0));
    float outside = smoothstep(0.8, 1.0, max(abs(clip.x), abs(clip.y)) / max(clip.w, 1e-3));
    return mix(lit / 3.0, 1.0, outside);
}

vec3 reflected(vec3 source, vec3 albedo, vec3 n, vec3 view) {
    vec3 ray = source - position, l = normalize(ray);
    float highlight = gloss * pow(max(dot(n, normalize(l + view)), 0.0), 50.0);
    return (albedo + highlight) * max(dot(n, l), 0.0) / (1.0 + 0.16 * dot(ray, ray));
}

void main() {
    vec3 view = normalize(eye - position);
    vec3 facet = normalize(cross(dFdx(position), dFdy(position)));
    facet *= sign(dot(facet, view));
    vec3 n = normalize(normal + 1e-6);
    n = abs(dot(n, facet)) < 0.5 ? facet : n * sign(dot(n, facet));
    vec3 albedo = colour * texture(picture, uv).rgb;
    albedo = albedo * albedo + 0.008;
    float open = 0.3 * openness(n, 0.07) + 0.35 * openness(n, 0.18) + 0.35 * openness(n, 0.45);
    vec3 light = albedo * (0.1 + 0.42 * open * open) * (1.0 + 0.12 * n.z)
        + vec3(0.72, 0.66, 0.56) * reflected(lamp, albedo, n, view)
            * unshadowed(lamp_shadow, lamp_from_world, facet)
        + vec3(0.7, 0.76, 0.85) * reflected(window, albedo, n, view)
            * unshadowed(window_shadow, window_from_world, facet)
        + gloss * 0.12 * open * pow(1.0 - abs(dot(n, view)), 3.0);
    light = light * max(1.0 - glow, 0.0) + albedo * glow * 1.3;
    result = vec4(sqrt(1.25 * light / (1.0 + 0.35 * light)), 1);
}
